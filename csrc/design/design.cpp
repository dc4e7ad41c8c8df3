#include "design.hpp"

#include <bit>

#include "../simd/finite.hpp"

namespace pylinclf {
namespace {

constexpr Index kBlockEntries = 3072;  // with the weights, they fit the first-level cache
// Whole register tiles: enough to pay for fetching the weights, and few enough to share out.
constexpr Index kRowStep = 12, kFewestRows = 2 * kRowStep, kMostRows = 21 * kRowStep;

// Against a dense multiply-add from the cache: reading an entry from memory, and a scattered one.
constexpr double kReadCost = 12;
constexpr double kScatterCost = 12;
// Each further output of a scattered entry, and the loss of one score.
constexpr double kSparseOutputCost = 3, kScoreCost = 50;
// Starting a row of an outer product, in entries.
constexpr double kOuterOverhead = 8;

constexpr Index kLargestCopyBytes = 512 * kMegabyte;

template <class RowAt>
bool is_run(Index count, RowAt row_at) {
  for (Index i = 1; i < count; ++i) {
    if (row_at(i) != row_at(0) + i) return false;
  }
  return true;
}

const double* widen(const float* values, Index size, double* out) {
  simd::ops().float64.load_row(dense_matrix(values, 1, size, size, 1), 0, nullptr, out);
  return out;
}

Index choose_block_rows(const Matrix& matrix) {
  const Index fitting = kBlockEntries * matrix.rows / (stored_entries(matrix) + 1);
  return std::clamp(fitting / kRowStep * kRowStep, kFewestRows, kMostRows);
}

}  // namespace

void table_to_model(ModelShape shape, Values table, std::span<double> model) {
  for (Index feature = 0; feature <= shape.features; ++feature) {
    for (Index o = 0; o < shape.outputs; ++o) {
      model[shape.index(feature, o)] = table[o * (shape.features + 1) + feature];
    }
  }
}

void model_to_table(ModelShape shape, Values model, std::span<double> table) {
  for (Index feature = 0; feature <= shape.features; ++feature) {
    for (Index o = 0; o < shape.outputs; ++o) {
      table[o * (shape.features + 1) + feature] = model[shape.index(feature, o)];
    }
  }
}

Design::Design(const Matrix& matrix, Values centre)
    : matrix_(matrix),
      centre_(centre.empty() ? nullptr : centre.data()),
      block_rows_(choose_block_rows(matrix)) {
  require(centre.empty() || std::ssize(centre) == matrix.cols, "the centre has the wrong length");
  require_finite(centre, std::ssize(centre), "the centre");
}

double Design::product_cost(Index outputs) const {
  return entries() *
             (is_sparse() ? kScatterCost + kSparseOutputCost * outputs : kReadCost + outputs) +
         kScoreCost * rows() * outputs;
}

double Design::gram_cost() const {
  if (!is_sparse()) return product_cost(1) + entries() * (features() / 2.0 + kOuterOverhead);
  double pairs = 0;
  for (Index row = 0; row < rows(); ++row) {
    pairs += entries_in_row(matrix_, row) * (entries_in_row(matrix_, row) + kOuterOverhead) / 2;
  }
  return product_cost(1) + kScatterCost * pairs;
}

Index Design::task_count(Index sums, double work) const {
  // Clearing and adding up a copy should stay a small part of its task.
  constexpr double kWorkPerSum = 100, kSmallestTask = 2e5;
  const double affordable = work / (kWorkPerSum * sums + kSmallestTask);
  const Index fitting = kPartialSumBytes / (sizeof(double) * std::max<Index>(sums, 1));
  const Index most = std::min({kMostTasks, fitting, ceil_div(rows(), block_rows_)});
  return std::bit_floor<uint64_t>(std::max<double>(std::min<double>(affordable, most), 1));
}

template <class RowAt>
RowBlock Design::load_rows(Index count, RowAt row_at, Stage& stage) const {
  stage.rows_.resize(count);
  const bool in_place = matrix_.value_bytes == sizeof(double) && !centre_;
  const double* source = static_cast<const double*>(matrix_.values);

  if (!is_sparse()) {
    const auto load_row = simd::ops().float64.load_row;
    const bool copies = !in_place || matrix_.col_stride != 1;
    double* out = stage.values_.reserve(copies ? count * features() : 0);
    const bool is_range = copies && count > 1 && is_run(count, row_at);
    if (is_range) copy_rows(row_at(0), count, out, features());
    for (Index i = 0; i < count; ++i) {
      if (copies && !is_range) load_row(matrix_, row_at(i), centre_, out + i * features());
      stage.rows_[i] = {copies ? out + i * features() : source + row_at(i) * matrix_.row_stride,
                        nullptr, features()};
    }
    return stage.rows_;
  }

  if (!centre_ && !matrix_.wide && matrix_.indices && count > 0 &&
      (in_place || is_run(count, row_at))) {
    const Column* starts = static_cast<const Column*>(matrix_.indptr);
    const Index skipped = in_place ? 0 : starts[row_at(0)];
    if (!in_place) {
      const Index size = starts[row_at(0) + count] - skipped;
      source = widen(static_cast<const float*>(matrix_.values) + skipped, size,
                     stage.values_.reserve(size + 1));
    }
    for (Index i = 0; i < count; ++i) {
      const Index first = starts[row_at(i)];
      stage.rows_[i] = {source + (first - skipped),
                        static_cast<const Column*>(matrix_.indices) + first,
                        starts[row_at(i) + 1] - first};
    }
    return stage.rows_;
  }

  Index capacity = 1;
  for (Index i = 0; i < count; ++i) capacity += entries_in_row(matrix_, row_at(i));
  double* values = stage.values_.reserve(capacity);
  Column* columns = stage.columns_.reserve(capacity);
  for (Index i = 0; i < count; ++i) {
    with_entries(matrix_, row_at(i), [&](const auto entries) {
      // Separate loops vectorise.
      const Index size = entries.size;
      for (Index k = 0; k < size; ++k) columns[k] = entries.column(k);
      for (Index k = 0; !in_place && k < size; ++k) values[k] = entries.value(k);
      for (Index k = 0; centre_ && k < size; ++k) values[k] -= centre_[columns[k]];
      stage.rows_[i] = {in_place ? source + entries_before(matrix_, row_at(i)) : values, columns,
                        size};
      values += size;
      columns += size;
    });
  }
  return stage.rows_;
}

RowBlock Design::load(Index begin, Index end, Stage& stage) const {
  return load_rows(end - begin, [=](Index i) { return begin + i; }, stage);
}

RowBlock Design::load(Indices rows, Stage& stage) const {
  return load_rows(std::ssize(rows), [=](Index i) { return rows[i]; }, stage);
}

template <class T>
void Design::copy_rows(Index first, Index count, T* out, Index stride) const {
  const auto& ops = simd::tile_ops<T>();
  if (is_by_columns()) return ops.load_columns(matrix_, first, count, centre_, out, stride);
  for (Index i = 0; i < count; ++i) ops.load_row(matrix_, first + i, centre_, out + i * stride);
}

template void Design::copy_rows(Index, Index, float*, Index) const;
template void Design::copy_rows(Index, Index, double*, Index) const;

const Design& Design::for_random_access(Team& team) const {
  const bool is_narrow = matrix_.value_bytes <= 4;
  const Index bytes = entries() * (is_narrow ? sizeof(float) : sizeof(double));
  if (!is_by_columns() || bytes > kLargestCopyBytes) return *this;
  const std::lock_guard lock(copy_mutex_);
  if (copy_) return *copy_;
  const auto transpose = [&]<class T>(T* out) {
    team.run_ranges(rows(), kTaskRows, kGatherCost * entries(), [&](Index begin, Index end) {
      simd::tile_ops<T>().load_columns(matrix_, begin, end - begin, nullptr,
                                       out + begin * features(), features());
    });
    return dense_matrix(static_cast<const T*>(out), rows(), features(), features(), 1);
  };
  std::byte* memory = copied_values_.reserve(bytes);
  const Matrix copied = is_narrow ? transpose(reinterpret_cast<float*>(memory))
                                  : transpose(reinterpret_cast<double*>(memory));
  copy_ = std::make_unique<Design>(copied, Values(centre_, centre_ ? features() : 0));
  return *copy_;
}

const Design& Design::in_single_precision(Team& team) const {
  const bool is_ready = matrix_.value_bytes == sizeof(float) && !centre_ && matrix_.col_stride == 1;
  if (is_sparse() || is_ready || entries() * Index{sizeof(float)} > kSpareCopyBytes) return *this;
  const std::lock_guard lock(copy_mutex_);
  if (rounded_) return *rounded_;
  const Index stride = padded_length<float>(features());
  float* const out = rounded_values_.reserve(rows() * stride);
  team.run_ranges(rows(), kTaskRows, kStreamingCost * entries(), [&](Index begin, Index end) {
    copy_rows(begin, end - begin, out + begin * stride, stride);
  });
  rounded_ =
      std::make_unique<Design>(dense_matrix<float>(out, rows(), features(), stride, 1), Values{});
  return *rounded_;
}

Index Design::prefetch(Indices order, Index k) const {
  // The hardware takes over after the first few lines of a row.
  constexpr Index kDistance = 10, kMostBytes = 16 * kCacheLine;
  constexpr Index kCachedEntries = 1 << 15;
  if (entries() <= kCachedEntries) return order[k];
  const auto ahead = [&](Index distance) {
    return order[std::min(k + distance, std::ssize(order) - 1)];
  };
  if (is_sparse()) {
    __builtin_prefetch(static_cast<const char*>(matrix_.indptr) +
                       ahead(2 * kDistance) * (matrix_.wide ? 8 : 4));
  }
  const Index row = ahead(kDistance);
  const Index first = is_sparse() ? entries_before(matrix_, row) : row * matrix_.row_stride;
  const auto request = [&](const void* array, Index item_bytes) {
    const char* start = static_cast<const char*>(array) + first * item_bytes;
    const Index bytes = std::min(entries_in_row(matrix_, row) * item_bytes, kMostBytes);
    for (Index offset = 0; offset <= bytes; offset += kCacheLine) {
      __builtin_prefetch(start + offset);
      asm volatile("");  // or GCC finds the loop free of effects, and deletes it
    }
  };
  request(matrix_.values, matrix_.value_bytes);
  if (is_sparse()) request(matrix_.indices, matrix_.wide ? 8 : 4);
  return row;
}

}  // namespace pylinclf
