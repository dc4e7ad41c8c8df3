// Compiled once per instruction set. The table is the only symbol that it exports.
#include "arrays.hpp"
#include "grid_tiles.hpp"
#include "in_place.hpp"
#include "one_output.hpp"
#include "overlaps.hpp"
#include "pair_search.hpp"
#include "products.hpp"
#include "rows.hpp"
#include "tiles.hpp"

namespace pylinclf::simd {
namespace {

template <class T>
constexpr TileOps<T> kTileOps = {
    .lanes = kLanes<T>,
    .dense_panel_width = kTileVectors * kLanes<T>,
    .sparse_panel_width = kSparseTileVectors * kLanes<T>,
    .load_row = load_row<T>,
    .load_columns = load_columns<T>,
    .self_overlap = self_overlap<T>,
    .self_overlaps = self_overlaps<T>,
    .transpose = transpose<T>,
    .dense_overlap = dense_overlap<T>,
    .sparse_overlap = sparse_overlap<T>,
    .add_postings = add_postings<T>,
    .apply = apply<T>,
    .apply_to_distances = apply_to_distances<T>,
    .take_ratio = take_ratio<T>,
    .add = add<T>,
    .multiply = multiply<T>,
    .store_columns = store_columns<T>,
    .accumulate = accumulate<T>,
    .add_both_ways = add_both_ways<T>,
    .add_lines = add_lines<T>,
    .matrix_product = matrix_product<T>,
    .sparse_product = sparse_product<T>,
    .add_sparse_sums = add_sparse_sums<T>,
    .add_column_products = add_column_products<T>,
    .softmax_slopes = softmax_slopes<T>,
    .update_gradient = update_gradient<T>,
    .best_faller = best_faller<T>,
};

}  // namespace

extern const Ops PYLINCLF_ISA_TABLE;
constinit const Ops PYLINCLF_ISA_TABLE = {
    .name = PYLINCLF_ISA_NAME,
    .profile_names = Profiles::kNames,
    .profile_count = Profiles::kCount,
    .float32 = kTileOps<float>,
    .float64 = kTileOps<double>,
    .rows = {.scores = scores,
             .add_rows = add_rows,
             .add_product = add_product<false>,
             .add_transposed_product = add_product<true>,
             .add_outer = add_outer,
             .add_in_place = add_in_place,
             .column_dot = column_dot<kItself>,
             .squared_column_dot = column_dot<kSquare>,
             .add_weighted_column = add_weighted_column,
             .dot = dot<double>,
             .exp = exp,
             .softplus = softplus,
             .max_magnitude = max_magnitude,
             .nonzero_bits = nonzero_bits},
    .columns = {column_dots, add_scaled_columns, margin_slopes, clear_winners},
    .grids = kGridOps,
};

}  // namespace pylinclf::simd
