// A fitted one-vs-one model, in the layout of model/svm_model.hpp.
#pragma once

#include "../../gram/tiled_gram.hpp"
#include "../../model/svm_model.hpp"

namespace pylinclf {

struct PairwiseModel {
  Index classes() const { return std::ssize(class_sizes); }

  Index pair_number(Index own, Index column) const { return pair_of(own, column, classes()); }

  // For each pair, the sum over its support vectors j of |coef| * factor(j).
  Vector weighted_totals(auto factor) const {
    const Index others = classes() - 1;
    Vector totals(pair_count(classes()));
    for (Index own = 0, begin = 0; own < classes(); begin += class_sizes[own++]) {
      Vector of_class(others);
      for (Index j = begin; j < begin + class_sizes[own]; ++j) {
        const double weight = factor(support[j]);
        for (Index k = 0; k < others; ++k) of_class[k] += weight * std::abs(coef[j * others + k]);
      }
      for (Index k = 0; k < others; ++k) totals[pair_number(own, k)] += of_class[k];
    }
    return totals;
  }

  Indices support;  // columns of the Gram, class by class
  Indices class_sizes;
  Values coef;  // [support vector][classes - 1]
  Values intercepts;
};

}  // namespace pylinclf
