#include "bindings/common.hpp"
#include "core/statistics.hpp"
#include "simd/dispatch.hpp"

namespace pylinclf::bindings {
namespace {

// Returns whether the array holds Narrow, and rejects all but that and Wide.
template <class Narrow, class Wide>
bool is_narrow(const py::array& array, const char* name, int dimensions) {
  const bool narrow = array.dtype().equal(py::dtype::of<Narrow>());
  if (!narrow && !array.dtype().equal(py::dtype::of<Wide>()))
    reject(name, "has an unsupported dtype");
  if (array.ndim() != dimensions) reject(name, "has the wrong number of dimensions");
  if (!(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) reject(name, "is not aligned");
  if (dimensions == 1 && !(array.flags() & py::array::c_style)) reject(name, "is not contiguous");
  return narrow;
}

void require_column_count(Index cols) {
  require(cols >= 0 && cols <= std::numeric_limits<Column>::max(),
          "a matrix can have at most 2^31 - 1 columns");
}

OwnedMatrix dense_matrix(const py::array& array) {
  const bool single = is_narrow<float, double>(array, "a dense matrix", 2);
  require_column_count(array.shape(1));
  return {{.rows = array.shape(0),
           .cols = array.shape(1),
           .values = array.data(),
           .single = single,
           .row_stride = array.strides(0) / array.itemsize(),
           .col_stride = array.strides(1) / array.itemsize()},
          array};
}

template <class I>
bool inspect(const py::array& index_array, const py::array& indptr_array, Index values,
             Index cols) {
  const std::span indptr(static_cast<const I*>(indptr_array.data()), indptr_array.size());
  const I* indices = static_cast<const I*>(index_array.data());
  require(
      !indptr.empty() && indptr[0] == 0 && std::ranges::is_sorted(indptr) &&
          indptr.back() <= std::min<Index>(values, index_array.size()),
      "the sparse matrix is malformed: indptr must rise from 0 to at most the number of entries");
  // Two flat passes vectorise, where one by rows would not. Indices may fall only between rows.
  const Index entries = indptr.back();
  I lowest = 0, highest = -1, falls = 0;
  for (Index k = 0; k < entries; ++k) {
    lowest = std::min(lowest, indices[k]);
    highest = std::max(highest, indices[k]);
  }
  require(lowest >= 0 && highest < cols,
          "the sparse matrix is malformed: an index is out of range");
  for (Index k = 1; k < entries; ++k) falls += indices[k] <= indices[k - 1];
  for (size_t row = 1; row < indptr.size(); ++row) {
    const Index k = indptr[row];
    if (k > indptr[row - 1] && k < entries) falls -= indices[k] <= indices[k - 1];
  }
  return falls == 0;
}

// Rejects a malformed structure, and returns whether each row's indices are sorted and distinct.
bool is_canonical(const py::array& indices, const py::array& indptr, Index values, Index cols) {
  const bool narrow = is_narrow<int32_t, int64_t>(indices, "indices", 1);
  require(narrow == is_narrow<int32_t, int64_t>(indptr, "indptr", 1),
          "indices and indptr must have one dtype");
  return (narrow ? inspect<int32_t> : inspect<int64_t>)(indices, indptr, values, cols);
}

OwnedMatrix sparse_matrix(const py::array& data, const py::array& indices, const py::array& indptr,
                          Index cols) {
  const bool single = is_narrow<float, double>(data, "data", 1);
  require_column_count(cols);
  require(is_canonical(indices, indptr, data.size(), cols),
          "each row's indices must be sorted and distinct");
  return {{.rows = indptr.size() - 1,
           .cols = cols,
           .values = data.data(),
           .single = single,
           .sparse = true,
           .wide = indices.itemsize() == 8,
           .indptr = indptr.data(),
           .indices = indices.data()},
          py::make_tuple(data, indices, indptr)};
}

// The largest magnitude of an entry, or NaN if there is one.
double max_magnitude(Matrix matrix, Team& team) {
  if (!matrix.sparse && matrix.row_stride == 1 && matrix.col_stride != 1) {
    std::swap(matrix.rows, matrix.cols);
    std::swap(matrix.row_stride, matrix.col_stride);
  }
  const auto of_run = simd::ops().rows.max_magnitude;
  const bool is_flat =
      matrix.sparse || (matrix.col_stride == 1 && matrix.row_stride == matrix.cols);
  const Index entries = stored_entries(matrix);
  constexpr Index kTaskEntries = 1 << 18;  // some ten microseconds
  const Index task_rows = ceil_div(matrix.rows + 1, ceil_div(entries + 1, kTaskEntries));
  Vector largest(ceil_div(matrix.rows, task_rows));
  team.run_ranges(matrix.rows, task_rows, kStreamingCost * entries, [&](Index begin, Index end) {
    double found = 0;
    if (is_flat) {
      const Index first = entries_before(matrix, begin);
      found = of_run(static_cast<const char*>(matrix.values) + first * (matrix.single ? 4 : 8),
                     matrix.single, entries_before(matrix, end) - first);
    }
    for (Index row = begin; !is_flat && row < end; ++row) {
      for_each_entry(matrix, row, [&](Index, double value) {
        if (std::abs(value) > found || std::isnan(value)) found = std::abs(value);
      });
    }
    largest[begin / task_rows] = found;
  });
  return of_run(largest.data(), false, largest.size());
}

}  // namespace

void bind_matrix(py::module_& module) {
  py::class_<OwnedMatrix>(module, "Matrix")
      .def(py::init(&dense_matrix), "array"_a)
      .def(py::init(&sparse_matrix), "data"_a, "indices"_a, "indptr"_a, "cols"_a)
      .def(
          "max_magnitude",
          [](const OwnedMatrix& matrix, const Execution& execution) {
            return run(execution, [&](Team& team) { return max_magnitude(matrix.view, team); });
          },
          "execution"_a)
      .def(
          "variance",
          [](const OwnedMatrix& matrix, const Doubles& weights, const Execution& execution) {
            const Values row_weights = cost_view(weights, matrix.view.rows);
            return run(execution,
                       [&](Team& team) { return entry_variance(matrix.view, row_weights, team); });
          },
          "weights"_a, "execution"_a);
  module.def("is_canonical", is_canonical, "indices"_a, "indptr"_a, "values"_a, "cols"_a);
}

}  // namespace pylinclf::bindings
