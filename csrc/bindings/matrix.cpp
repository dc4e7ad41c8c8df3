#include "../design/sorted_rows.hpp"
#include "../design/statistics.hpp"
#include "common.hpp"

namespace pylinclf::bindings {
namespace {

// Returns whether the array holds Narrow, and rejects all but that and Wide.
template <class Narrow, class Wide>
bool is_narrow(const py::array& array, const char* name, int dimensions) {
  const bool narrow = array.dtype().equal(py::dtype::of<Narrow>());
  if (!narrow && !array.dtype().equal(py::dtype::of<Wide>()))
    reject(name, "has an unsupported dtype");
  if (array.ndim() != dimensions) reject(name, "has the wrong number of dimensions");
  if (!(array.flags() & kAligned)) reject(name, "is not aligned");
  if (dimensions == 1 && !(array.flags() & py::array::c_style)) reject(name, "is not contiguous");
  return narrow;
}

// Calls work(values) with the array's values as a span of Narrow or of Wide.
template <class Narrow, class Wide, class Work>
auto with_values(const py::array& array, const char* name, Work work) {
  const size_t size = array.size();
  return is_narrow<Narrow, Wide>(array, name, 1)
             ? work(std::span(static_cast<const Narrow*>(array.data()), size))
             : work(std::span(static_cast<const Wide*>(array.data()), size));
}

// Calls work(indices, indptr) with two spans of one integer type.
template <class Work>
auto with_structure(const py::array& indices, const py::array& indptr, Work work) {
  require(is_narrow<int32_t, int64_t>(indices, "indices", 1) ==
              is_narrow<int32_t, int64_t>(indptr, "indptr", 1),
          "indices and indptr must have one dtype");
  return with_values<int32_t, int64_t>(indices, "indices", [&]<class I>(std::span<I> columns) {
    return work(columns, std::span<I>(static_cast<I*>(indptr.data()), indptr.size()));
  });
}

OwnedMatrix from_dense(const py::array& array) { return {dense_view(array), array}; }

OwnedMatrix from_csr(const py::array& data, const py::array& indices, const py::array& indptr,
                     Index cols) {
  return {csr_view(data, indices, indptr, cols, IndexOrder::kCanonical),
          py::make_tuple(data, indices, indptr)};
}

bool call_is_canonical(const py::array& indices, const py::array& indptr, Index values,
                       Index cols) {
  return with_structure(indices, indptr, [&](auto columns, auto starts) {
    return is_canonical(columns, starts, values, cols);
  });
}

// The data and indices of a CSR matrix, with each row sorted.
py::tuple call_sorted_rows(const py::array& data, const py::array& indices, const py::array& indptr,
                           Index cols, const Execution& execution) {
  const Matrix matrix = csr_view(data, indices, indptr, cols, IndexOrder::kAny);
  return with_values<float, double>(data, "data", [&]<class T>(std::span<const T>) -> py::tuple {
    const Output<T> values({stored_entries(matrix)});
    const Output<Column> columns({stored_entries(matrix)});
    run(execution,
        [&](Team& team) { copy_sorted_rows(matrix, values.values, columns.values, team); });
    return py::make_tuple(values.array, columns.array);
  });
}

Doubles call_take_rows(const OwnedMatrix& matrix, const Integers& row_array,
                       const Execution& execution) {
  const Indices rows = view(row_array, "rows");
  Doubles taken({std::ssize(rows), matrix.view.cols});
  const std::span out(taken.mutable_data(), taken.size());
  run(execution, [&](Team& team) { take_rows(matrix.view, rows, out, team); });
  return taken;
}

}  // namespace

Matrix dense_view(const py::array& array) {
  const auto make = [&](const auto* values) {
    return dense_matrix(values, array.shape(0), array.shape(1), array.strides(0) / array.itemsize(),
                        array.strides(1) / array.itemsize());
  };
  if (array.ndim() == 2 && array.dtype().equal(py::dtype::of<uint8_t>()))
    return make(static_cast<const uint8_t*>(array.data()));
  return is_narrow<float, double>(array, "a dense matrix", 2)
             ? make(static_cast<const float*>(array.data()))
             : make(static_cast<const double*>(array.data()));
}

Matrix csr_view(const py::array& data, const py::array& indices, const py::array& indptr,
                Index cols, IndexOrder order) {
  return with_values<float, double>(data, "data", [&](auto values) {
    return with_structure(indices, indptr, [&](auto columns, auto starts) {
      return csr_matrix(values, columns, starts, cols, order);
    });
  });
}

void bind_matrix(py::module_& module) {
  py::class_<OwnedMatrix>(module, "Matrix")
      .def(py::init(&from_dense), "array"_a)
      .def(py::init(&from_csr), "data"_a, "indices"_a, "indptr"_a, "cols"_a)
      .def(
          "max_magnitude",
          [](const OwnedMatrix& matrix, const Execution& execution) {
            return run(execution, [&](Team& team) { return max_magnitude(matrix.view, team); });
          },
          "execution"_a)
      .def("take", call_take_rows, "rows"_a, "execution"_a)
      .def(
          "variance",
          [](const OwnedMatrix& matrix, const Doubles& weights, const Execution& execution) {
            const Values row_weights = view(weights, "weights");
            return run(execution,
                       [&](Team& team) { return entry_variance(matrix.view, row_weights, team); });
          },
          "weights"_a, "execution"_a);
  module.def("is_canonical", call_is_canonical, "indices"_a, "indptr"_a, "values"_a, "cols"_a);
  module.def("sorted_rows", call_sorted_rows, "data"_a, "indices"_a, "indptr"_a, "cols"_a,
             "execution"_a);
}

}  // namespace pylinclf::bindings
