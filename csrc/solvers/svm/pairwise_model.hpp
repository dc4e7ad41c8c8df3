// A fitted one-vs-one model, in the layout of one_vs_one.hpp.
#pragma once

#include "one_vs_one.hpp"

namespace pylinclf {

struct PairwiseModel {
  Index classes() const { return std::ssize(class_sizes); }

  // The pair of a class and of one column of its coefficients.
  Index pair_number(Index own, Index column) const {
    const Index rival = rival_in(column, own);
    const Index first = std::min(own, rival), second = std::max(own, rival);
    return pair_count(classes()) - pair_count(classes() - first) + second - first - 1;
  }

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
