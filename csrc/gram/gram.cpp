#include "gram.hpp"

namespace pylinclf {

void Gram::block(Indices, Indices, Lines<float>) {
  throw std::logic_error("this kernel matrix has no float32 values");
}

void Gram::product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy,
                   std::span<double> sums) {
  constexpr Index kSide = 256;
  Vector values(std::min(kSide, std::ssize(rows)) * std::min(kSide, std::ssize(cols)));
  for (Index top = 0; top < std::ssize(rows); top += kSide) {
    for (Index left = 0; left < std::ssize(cols); left += kSide) {
      const Indices some_rows = slice(rows, top, kSide), some_cols = slice(cols, left, kSide);
      const auto lines = line_starts(values.data(), some_rows.size(), some_cols.size());
      block(some_rows, some_cols, Lines<double>{lines});
      for (Index i = 0; i < std::ssize(some_rows); ++i) {
        for (Index j = 0; j < std::ssize(some_cols); ++j) {
          for (Index o = 0; o < outputs; ++o)
            sums[(top + i) * outputs + o] += lines[i][j] * coef[(left + j) * outputs + o];
        }
      }
    }
  }
}

}  // namespace pylinclf
