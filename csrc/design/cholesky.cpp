#include "cholesky.hpp"

#include <cmath>

#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// Rows that are eliminated together, and rows of the remainder that one task then updates.
constexpr Index kPanelRows = 48;

}  // namespace

std::span<double> Cholesky::reset(Index size) {
  size_ = stride_ = size;
  upper_.assign(size * size, 0);
  return upper_;
}

bool Cholesky::factor(double smallest_pivot, Team& team) {
  const simd::Ops& ops = simd::ops();
  Vector diagonal(size_);
  for (Index i = 0; i < size_; ++i) diagonal[i] = row(i)[i];
  const Vector minus_ones(kPanelRows, -1);

  for (Index top = 0; top < size_; top += kPanelRows) {
    const Index bottom = std::min(top + kPanelRows, size_);
    std::vector<Row<double>> panel;
    for (Index i = top; i < bottom; ++i) {
      double* current = row(i);
      double factors[kPanelRows];
      const double* lines[kPanelRows];
      for (Index above = top; above < i; ++above) {
        factors[above - top] = -row(above)[i];
        lines[above - top] = row(above) + i;
      }
      ops.float64.add_lines(factors, lines, i - top, size_ - i, current + i);
      if (!(current[i] > -diagonal[i] * std::sqrt(smallest_pivot)) || diagonal[i] == kInfinity) {
        if (diagonal[i] != 0) return false;
        current[i] = 1;  // a variable that the matrix does not involve
      }
      current[i] = std::max(current[i], smallest_pivot * diagonal[i]);
      const double scale = 1 / std::sqrt(current[i]);
      for (Index j = i; j < size_; ++j) current[j] *= scale;
      panel.push_back({current, nullptr, size_});
    }
    const Index rest = size_ - bottom;
    team.run_ranges(rest, kPanelRows, 1.0 * kPanelRows * rest * rest, [&](Index begin, Index end) {
      double scratch[kPanelRows * simd::kOuterBand];
      ops.rows.add_outer(panel.data(), panel.size(), minus_ones.data(), bottom + begin,
                         bottom + end, upper_.data(), stride_, scratch);
    });
  }
  return true;
}

void Cholesky::solve_transposed_factor(std::span<double> x) const {
  for (Index top = 0; top < size_; top += simd::kLinesAtOnce) {
    const Index bottom = std::min<Index>(top + simd::kLinesAtOnce, size_);
    double factors[simd::kLinesAtOnce];
    const double* lines[simd::kLinesAtOnce];
    for (Index i = top; i < bottom; ++i) {
      x[i] /= row(i)[i];
      for (Index j = i + 1; j < bottom; ++j) x[j] -= x[i] * row(i)[j];
      factors[i - top] = -x[i];
      lines[i - top] = row(i) + bottom;
    }
    simd::ops().float64.add_lines(factors, lines, bottom - top, size_ - bottom, x.data() + bottom);
  }
}

void Cholesky::solve_factor(std::span<double> x) const {
  const simd::Ops& ops = simd::ops();
  for (Index i = size_ - 1; i >= 0; --i) {
    x[i] = (x[i] - ops.rows.dot(row(i) + i + 1, x.data() + i + 1, size_ - i - 1)) / row(i)[i];
  }
}

// Deleting a column of U leaves one subdiagonal in the rows below. Givens rotations remove it.
void Cholesky::remove(Index index) {
  --size_;
  for (Index i = 0; i <= index; ++i) {
    std::copy(row(i) + index + 1, row(i) + size_ + 1, row(i) + index);
  }
  for (Index i = index; i < size_; ++i) {
    double* __restrict upper = row(i);
    double* __restrict lower = row(i + 1);
    std::copy(lower + i + 1, lower + size_ + 1, lower + i);
    const double radius = std::hypot(upper[i], lower[i]);
    const double cosine = upper[i] / radius, sine = lower[i] / radius;
    for (Index j = i; j < size_; ++j) {
      const double top = upper[j], bottom = lower[j];
      upper[j] = cosine * top + sine * bottom;
      lower[j] = cosine * bottom - sine * top;
    }
  }
}

}  // namespace pylinclf
