#include "svm_model.hpp"

#include "../core/checks.hpp"

namespace pylinclf {

Support support_of(Values coef, Indices labels, Index classes) {
  const Index rows = std::ssize(labels), width = classes - 1;
  require_indices(labels, classes, "labels");
  require_size(coef, rows * width, "coef");
  Support support{index_range(0, rows), std::vector<Index>(classes)};
  std::erase_if(support.rows,
                [&](Index row) { return total_size(slice(coef, row * width, width)) == 0; });
  std::ranges::stable_sort(support.rows, {}, [&](Index row) { return labels[row]; });
  for (const Index row : support.rows) ++support.class_sizes[labels[row]];
  support.coef = gather_rows(coef, support.rows, width);
  return support;
}

}  // namespace pylinclf
