#include "twin_gram.hpp"

namespace pylinclf {

std::vector<Index> TwinGram::points_of(Indices variables) const {
  std::vector<Index> points(variables.begin(), variables.end());
  for (Index& point : points) point -= point >= points_ ? points_ : 0;
  return points;
}

TwinGram::Merged TwinGram::merge(Indices variables) const {
  const Index size = std::ssize(variables);
  const Index split =
      std::ranges::find_if(variables, [&](Index i) { return i >= points_; }) - variables.begin();
  const std::vector<Index> points = points_of(variables);
  control_.poll();
  Merged merged{{}, std::vector<Index>(size)};
  merged.points.reserve(size);
  for (Index a = 0, b = split; a < split || b < size;) {
    const Index first = a < split ? points[a] : points_, second = b < size ? points[b] : points_;
    if (first <= second) merged.places[a++] = std::ssize(merged.points);
    if (second <= first) merged.places[b++] = std::ssize(merged.points);
    merged.points.push_back(std::min(first, second));
  }
  return merged;
}

Vector TwinGram::Merged::add_up(Values coef, Index outputs) const {
  Vector totals(points.size() * outputs);
  for (size_t k = 0; k < places.size(); ++k) {
    for (Index o = 0; o < outputs; ++o) totals[places[k] * outputs + o] += coef[k * outputs + o];
  }
  return totals;
}

void TwinGram::Merged::add_back(Values of_points, Index outputs, std::span<double> sums) const {
  for (size_t k = 0; k < places.size(); ++k) {
    for (Index o = 0; o < outputs; ++o) sums[k * outputs + o] += of_points[places[k] * outputs + o];
  }
}

template <class T>
void TwinGram::fill(Indices rows, Indices cols, Lines<T> out) {
  const Merged left = merge(rows), right = merge(cols);
  const Merged& along = out.are_columns ? left : right;  // a line
  const Merged& across = out.are_columns ? right : left;
  // Spreading a line to its twins' places can take longer than computing their values.
  const double saved =
      1.0 * rows.size() * cols.size() - 1.0 * left.points.size() * right.points.size();
  if (cost() * saved <= kGatherCost * across.points.size() * along.places.size()) {
    return inner_.block(points_of(rows), points_of(cols), out);
  }
  std::vector<T*> lines(across.points.size());
  for (size_t k = 0; k < across.places.size(); ++k) lines[across.places[k]] = out.lines[k];
  inner_.block(left.points, right.points, Lines<T>{lines, out.are_columns});
  std::vector<T> values;
  for (T* const line : lines) {
    values.assign(line, line + along.points.size());
    std::ranges::transform(along.places, line, [&](Index place) { return values[place]; });
  }
  for (size_t k = 0; k < across.places.size(); ++k) {
    const T* const twin = lines[across.places[k]];
    if (twin != out.lines[k]) std::copy_n(twin, along.places.size(), out.lines[k]);
  }
}

template void TwinGram::fill(Indices, Indices, Lines<float>);
template void TwinGram::fill(Indices, Indices, Lines<double>);

void TwinGram::product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
                       std::span<double> sums) {
  // Twins can cancel, as all do at the start of nu-SVR.
  const Merged merged = merge(cols);
  const Vector totals = merged.add_up(coef, outputs);
  std::vector<Index> points;
  Vector net;
  for (size_t k = 0; k < merged.points.size(); ++k) {
    const Values own = Values(totals).subspan(k * outputs, outputs);
    if (std::ranges::count(own, 0) == outputs) continue;
    points.push_back(merged.points[k]);
    net.insert(net.end(), own.begin(), own.end());
  }
  if (points.empty()) return;
  const Merged merged_rows = merge(rows);
  Vector of_points(merged_rows.points.size() * outputs);
  inner_.product(merged_rows.points, points, net, outputs, accuracy, of_points);
  merged_rows.add_back(of_points, outputs, sums);
}

void TwinGram::symmetric_product(Indices variables, Values coef, Index outputs, Accuracy accuracy,
                                 std::span<double> sums) {
  const Merged merged = merge(variables);
  Vector of_points(merged.points.size() * outputs);
  inner_.symmetric_product(merged.points, merged.add_up(coef, outputs), outputs, accuracy,
                           of_points);
  merged.add_back(of_points, outputs, sums);
}

}  // namespace pylinclf
