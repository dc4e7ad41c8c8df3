#include "sparse_gram.hpp"

#include "../simd/dispatch.hpp"

namespace pylinclf {
namespace {

constexpr Index kColumnsAtOnce = 128;
// A task has its own copy of the product, which should stay a small part of its work.
constexpr Index kTaskEntriesPerRow = 32;

}  // namespace

SparseGram::SparseGram(const Design& design, Team& team)
    : rows_(design.rows()),
      team_(team),
      features_(index_range(0, design.features())),
      starts_{0},
      places_(design.entries()),
      values_(design.entries(), design.entries()),
      diagonal_(rows_) {
  const auto for_each = [&](auto visit) {
    Design::Stage stage;
    for (Index row = 0; row < rows_; ++row) {
      team.control().poll_at_step(row);
      for_each_entry(design.load(row, stage)[0], [&](Index f, double x) { visit(row, f, x); });
    }
  };
  std::vector<Column> counts(design.features()), next(counts.size());
  for_each([&](Index, Index f, double) { ++counts[f]; });
  std::erase_if(features_, [&](Index f) { return counts[f] == 0; });
  std::ranges::stable_sort(features_, std::greater{}, [&](Index f) { return counts[f]; });

  const Index tasks =
      std::clamp<Index>(design.entries() / (kTaskEntriesPerRow * rows_), 1, kEnoughTasks);
  for (const Index f : features_) {
    if (counts[f] > 1 && starts_.back() * tasks >= design.entries() * std::ssize(edges_))
      edges_.push_back(std::ssize(starts_) - 1);
    next[f] = starts_.back();
    starts_.push_back(starts_.back() + counts[f]);
  }
  if (edges_.empty()) edges_.push_back(0);
  edges_.push_back(std::ranges::count_if(counts, [](Column count) { return count > 1; }));
  for_each([&](Index row, Index f, double x) {
    std::get<0>(values_)[next[f]] = std::get<1>(values_)[next[f]] = x;
    places_[next[f]++] = row;
    if (counts[f] == 1) diagonal_[row] += x * x;
  });
}

template <class T>
void SparseGram::pass(Index begin, Index end, const T* vectors, T* sums,
                      const Visitor<T>& visit) const {
  const T* values = std::get<Buffer<T>>(values_).data();
  Row<T> columns[kColumnsAtOnce];
  T dots[kColumnsAtOnce * kWidth];
  for (Index first = begin; first < end; first += kColumnsAtOnce) {
    team_.control().poll_at_step(first / kColumnsAtOnce);
    const Index count = std::min(kColumnsAtOnce, end - first), *starts = &starts_[first];
    for (Index k = 0; k < count; ++k)
      columns[k] = {values + starts[k], &places_[starts[k]], starts[k + 1] - starts[k]};
    simd::tile_ops<T>().add_column_products(columns, count, vectors, dots, sums);
    for (Index k = 0; visit && k < count; ++k) visit(features_[first + k], dots + k * kWidth);
  }
}

template <class T>
void SparseGram::multiply(const T* vectors, T* product, const Visitor<T>& visit) const {
  const Index tasks = std::ssize(edges_) - 1, size = product ? rows_ * kWidth : 0;
  const auto memory = std::get<Pool<Buffer<T>>>(partial_sums_).borrow();
  T* const partial = product ? memory->reserve(tasks * size) : nullptr;
  team_.run(tasks + bool(visit), kGatherCost * starts_.back(), [&](Index task) {
    if (task == tasks)
      return pass<T>(edges_.back(), std::ssize(features_), vectors, nullptr, visit);
    std::fill_n(partial + task * size, size, 0);
    pass(edges_[task], edges_[task + 1], vectors, partial + task * size, visit);
  });
  team_.run_ranges(size / kWidth, kLightTaskRows, kStreamingCost * tasks * size,
                   [&](Index begin, Index end) {
                     for (Index row = begin; row < end; ++row) {
                       const T own = diagonal_[row];
                       for (Index k = row * kWidth; k < (row + 1) * kWidth; ++k)
                         product[k] = own * vectors[k];
                     }
                     for (Index task = 0; task < tasks; ++task) {
                       for (Index k = begin * kWidth; k < end * kWidth; ++k)
                         product[k] += partial[task * size + k];
                     }
                   });
}

template void SparseGram::multiply(const float*, float*, const Visitor<float>&) const;
template void SparseGram::multiply(const double*, double*, const Visitor<double>&) const;

}  // namespace pylinclf
