#include "packing.hpp"

#include <algorithm>

#include "row_reading.hpp"

namespace pylinclf {
namespace {

// Copies the nonzero entries to which `rename` gives a column that is not negative. Each is
// written, and the cursor moves on only past those to keep: a branch would often be mispredicted.
template <class T>
Row<T> keep_entries(const auto entries, const auto rename, T* values, Column* columns) {
  Index size = 0;
  visit_candidates(entries, [&](Index k) {
    const double value = entries.value(k);
    const Column name = rename(entries.column(k));
    values[size] = value;
    columns[size] = name;
    size += (value != 0) & (name >= 0);
  });
  return {values, columns, size};
}

}  // namespace

template <class T>
void PackedRows<T>::borrow(std::span<const PackedRows> shelves, int shelf_bits, Indices rows) {
  const auto pick = [&](auto list) {
    (this->*list).resize((shelves[0].*list).empty() ? 0 : rows.size());
    for (size_t k = 0; k < (this->*list).size(); ++k) {
      (this->*list)[k] = (shelves[rows[k] >> shelf_bits].*list)[rows[k] & ((1 << shelf_bits) - 1)];
    }
  };
  pick(&PackedRows::frequent);
  pick(&PackedRows::rare);
  pick(&PackedRows::norms);
  // Scattered short rows would each stall the tile loop.
  for (const Row<T>& row : frequent) {
    __builtin_prefetch(row.values);
    __builtin_prefetch(row.columns);
  }
}

template <class T>
void PackedRows<T>::pack(const Comparison& comparison, const Matrix& side, Indices rows) {
  if (const Grid* grid = comparison.grid<T>()) {
    on_grid.resize(rows.size());
    for (size_t k = 0; k < rows.size(); ++k) {
      on_grid[k] = grid->point(&side == &comparison.left, rows[k]).row;
      __builtin_prefetch(on_grid[k].items);
    }
    return;
  }
  comparison.skips_zeros ? pack_sparse(comparison, side, rows) : pack_dense(comparison, side, rows);
  if (!comparison.is_distance) return;
  if constexpr (std::is_same_v<T, double>) {
    norms.assign(round_up(std::ssize(rows), simd::tile_ops<T>().lanes), 0);
    for (const auto* part : {&frequent, &rare}) {
      if (part->empty()) continue;
      simd::ops().rows.add_in_place(comparison.overlap, nullptr, part->data(), part->size(),
                                    nullptr, norms.data());
    }
    norms.resize(rows.size());
  } else {
    norms.resize(rows.size());
    if (rare.empty()) {
      return simd::tile_ops<T>().self_overlaps(comparison.overlap, frequent.data(), norms.size(),
                                               norms.data());
    }
    for (Index i = 0; i < std::ssize(norms); ++i) norms[i] = self_overlap(comparison, i);
  }
}

template <class T>
void PackedRows<T>::leave_in_place(const Comparison& comparison, const Matrix& side, Indices rows) {
  if (comparison.has_rare_features()) return pack_sparse(comparison, side, rows);
  if (!side.sparse || comparison.origin<T>()) return pack_dense(comparison, side, rows);
  if (side.value_bytes != sizeof(T) || side.wide || !side.indices)
    return pack_sparse(comparison, side, rows);
  frequent.resize(rows.size());
  std::ranges::transform(rows, frequent.begin(), [&](Index row) {
    const Index first = entries_before(side, row);
    return Row<T>{static_cast<const T*>(side.values) + first,
                  static_cast<const Column*>(side.indices) + first, entries_in_row(side, row)};
  });
}

template <class T>
void PackedRows<T>::spread(const Comparison& comparison) {
  if (!comparison.skips_zeros) return;
  T* out = spread_values_.reserve(frequent.size() * comparison.depth +
                                  rare.size() * comparison.left.cols);
  for (const auto& [rows, size] :
       {std::pair(&frequent, comparison.depth), std::pair(&rare, comparison.left.cols)}) {
    for (Row<T>& row : *rows) {
      std::fill_n(out, size, 0);
      for (Index k = 0; k < row.size; ++k) out[row.columns[k]] = row.values[k];
      row = {out, {}, size};
      out += size;
    }
  }
}

template <class T>
T PackedRows<T>::self_overlap(const Comparison& comparison, Index i) const {
  const auto of = [&](const Row<T>& row) {
    return simd::tile_ops<T>().self_overlap(comparison.overlap, row.values, row.size);
  };
  return of(frequent[i]) + (rare.empty() ? 0 : of(rare[i]));
}

template <class T>
void PackedRows<T>::pack_dense(const Comparison& comparison, const Matrix& side, Indices rows) {
  const double* origin = comparison.origin<T>();
  if (!origin && !side.sparse && side.col_stride == 1 && side.value_bytes == sizeof(T)) {
    frequent.resize(rows.size());
    std::ranges::transform(rows, frequent.begin(), [&](Index row) {
      return Row<T>{static_cast<const T*>(side.values) + row * side.row_stride, {}, side.cols};
    });
    return;
  }
  frequent.clear();
  T* out = values_.reserve(std::ssize(rows) * side.cols);
  for (const Index row : rows) {
    load_shifted(side, row, origin, out);
    frequent.push_back({out, {}, side.cols});
    out += side.cols;
  }
}

template <class T>
void PackedRows<T>::pack_sparse(const Comparison& comparison, const Matrix& side, Indices rows) {
  Index capacity = 1;
  for (const Index row : rows) capacity += entries_in_row(side, row);

  const auto compact = [&](std::vector<Row<T>>& packed, T* values, Column* columns, auto rename) {
    packed.clear();
    for (const Index row : rows) {
      with_entries(side, row, [&](const auto entries) {
        packed.push_back(keep_entries(entries, rename, values, columns));
      });
      values += packed.back().size;
      columns += packed.back().size;
    }
  };
  if (!comparison.has_rare_features()) {
    return compact(frequent, values_.reserve(capacity), columns_.reserve(capacity),
                   [](Index col) { return static_cast<Column>(col); });
  }
  const Column* slots = comparison.slots.data();
  compact(frequent, values_.reserve(capacity), columns_.reserve(capacity),
          [=](Index col) { return slots[col]; });
  compact(rare, rare_values_.reserve(capacity), rare_columns_.reserve(capacity),
          [=](Index col) { return static_cast<Column>(col) | -Column{slots[col] >= 0}; });
}

RowSummary summarise_row(const Grid& grid, const Grid::Point& point) {
  // The sum is converted and multiplied by the unit, which was converted too.
  return {.norm = point.squares * grid.unit, .overlap_roundings = 4, .miss = point.miss};
}

RowSummary summarise_row(const Comparison& comparison, const PackedRows<float>& rows, Index i) {
  const Index terms = rows.frequent[i].size + (rows.rare.empty() ? 0 : rows.rare[i].size);
  // A term starts with the conversion of its two values and one operation; a harmonic mean has
  // three operations, and passes on the relative error of only one value. Underflows cost one more.
  const bool is_harmonic = comparison.overlap == simd::Overlap::kHarmonic;
  const Index own = is_harmonic ? 5 : 4;
  // Then come the additions. Those of a zero are exact, so a sparse row counts its own terms only.
  const Index in_overlap = comparison.skips_zeros ? terms
                                                  : std::min(terms, simd::kFeaturesPerRun) +
                                                        terms / simd::kFeaturesPerRun;
  // A norm is summed in at least 16 lanes, which then take at most 10 additions to join.
  const Index in_norm = std::min(terms, terms / 16 + 10);

  // An underflow takes at most this from a term. The norm is raised until one rounding covers all.
  const double lost = is_harmonic ? 0x1p-61 : 0x1p-125;
  const double computed = rows.norms.empty() ? rows.self_overlap(comparison, i) : rows.norms[i];
  const double norm =
      computed * (1 + 2 * relative_error(own + in_norm)) + (terms + 1) * lost / kSingleRounding;
  return {norm, static_cast<double>(own + in_norm), static_cast<double>(own + in_overlap)};
}

template <class T>
void Strip<T>::pad_norms() {
  if (norms.empty()) return;
  norms.resize(round_up(std::ssize(norms), simd::tile_ops<T>().lanes), T{norms[0]});
  largest_norm = simd::max_magnitude(norms.data(), norms.size());
}

template <class T>
void Strip<T>::compare_in_place(const Comparison& comparison, const PackedRows<T>& few_rows,
                                const PackedRows<T>& rows) {
  if constexpr (std::is_same_v<T, double>) {
    const Index count = std::ssize(rows.frequent);
    const Index width = round_up(count, simd::tile_ops<T>().lanes);
    known_overlaps_.assign(few_rows.frequent.size() * width, 0);
    for (Index i = 0; i < std::ssize(few_rows.frequent); ++i) {
      norms.assign(width, 0);
      for (const auto part : {&PackedRows<T>::frequent, &PackedRows<T>::rare}) {
        if ((rows.*part).empty()) continue;
        simd::ops().rows.add_in_place(comparison.overlap, (few_rows.*part)[i].values,
                                      (rows.*part).data(), count, &known_overlaps_[i * width],
                                      norms.data());
      }
    }
    norms.resize(comparison.is_distance ? count : 0);
    pad_norms();
  }
}

template <class T>
void Strip<T>::pack(const Comparison& comparison, const PackedRows<T>& rows) {
  if (const Grid* grid = comparison.grid<T>()) return on_grid.pack(*grid, rows.on_grid);
  const auto& ops = simd::tile_ops<T>();
  const Index width = round_up(std::ssize(rows.frequent), ops.lanes);
  norms = rows.norms;
  pad_norms();
  known_overlaps_.clear();
  std::vector<Row<T>> padded = rows.frequent;
  padded.resize(width, rows.frequent[0]);

  const Index step = comparison.skips_zeros ? ops.sparse_panel_width : ops.dense_panel_width;
  panels_.reserve(width * comparison.depth);
  for (Index first = 0; first < width; first += step) {
    const Index panel_width = std::min(step, width - first);
    T* panel = panels_.data() + first * comparison.depth;
    if (comparison.skips_zeros) {
      std::fill_n(panel, panel_width * comparison.depth, 0);
      for (Index j = 0; j < panel_width; ++j) {
        const Row<T> row = padded[first + j];
        for (Index k = 0; k < row.size; ++k)
          panel[row.columns[k] * panel_width + j] = row.values[k];
      }
    } else {
      for (Index j = 0; j < panel_width; j += ops.lanes) {
        ops.transpose(&padded[first + j], panel + j, panel_width);
      }
    }
  }
  if (comparison.has_rare_features()) index_rare_features(comparison, rows);
}

// A counting sort of the entries by feature.
template <class T>
void Strip<T>::index_rare_features(const Comparison& comparison, const PackedRows<T>& rows) {
  starts_.assign(comparison.right.cols + 1, 0);
  Index total = 0;
  for (const Row<T>& row : rows.rare) {
    for (Index k = 0; k < row.size; ++k) ++starts_[row.columns[k]];
    total += row.size;
  }
  require(total <= std::numeric_limits<Column>::max(), "the sparse rows have too many entries");
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_.reserve(total);
  for (Column position = rows.rare.size(); position-- > 0;) {
    const Row<T> row = rows.rare[position];
    for (Index k = 0; k < row.size; ++k) {
      entries_[--starts_[row.columns[k]]] = {position, row.values[k]};
    }
  }
}

template <class T>
void Strip<T>::overlaps(const Comparison& comparison, const PackedRows<T>& rows, Index first,
                        simd::Tile<T> out) const {
  const auto& ops = simd::tile_ops<T>();
  if (!known_overlaps_.empty()) {
    return void(std::copy_n(&known_overlaps_[first * out.width], out.rows * out.width, out.values));
  }
  const auto tile_loop = comparison.skips_zeros ? ops.sparse_overlap : ops.dense_overlap;
  tile_loop(comparison.overlap, &rows.frequent[first], {panels_.data(), comparison.depth}, out);
  if (comparison.has_rare_features()) {
    ops.add_postings(comparison.overlap, &rows.rare[first], {starts_.data(), entries_.data()}, out);
  }
}

template class PackedRows<float>;
template class PackedRows<double>;
template class Strip<float>;
template class Strip<double>;

}  // namespace pylinclf
