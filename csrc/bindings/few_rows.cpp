// Scores of a few rows, straight from the caller's X and the model's fitted arrays.
//
// These functions convert nothing and explain nothing. Given anything unusual, or if a score is not
// finite, they return None, and the general route takes over.
#include "../design/statistics.hpp"
#include "../model/linear_model.hpp"
#include "../simd/dispatch.hpp"
#include "../solvers/svm/voting.hpp"
#include "common.hpp"

namespace pylinclf::bindings {
namespace {

// Beside more rows, the general route's Python takes little time.
constexpr Index kMostFewRows = 32;
// Work on more numbers than this takes long enough to share, and to release the GIL for.
constexpr Index kMostQuickEntries = 1 << 20;

const PyTypeObject* ndarray_type = nullptr;  // set on import; numpy never frees it

// An array of exactly this dtype, and no subclass such as a masked array.
template <class T>
bool is_plain(py::handle value, int order = 0) {
  if (Py_TYPE(value.ptr()) != ndarray_type) return false;
  const auto array = py::reinterpret_borrow<py::array>(value);
  return py::isinstance<py::array_t<T>>(array) && (array.flags() & kAligned) &&
         (order == 0 || (array.flags() & order));
}

py::array as_array(py::handle value) { return py::reinterpret_borrow<py::array>(value); }

// The arrays are held too, since another thread may replace them while the GIL is released.
std::optional<OwnedMatrix> plain_matrix(py::handle value, Index most_rows, IndexOrder order) {
  if (is_plain<double>(value) || is_plain<float>(value)) {
    const py::array array = as_array(value);
    if (array.ndim() != 2 || array.size() == 0 || array.shape(0) > most_rows) return {};
    return OwnedMatrix{dense_view(array), array};
  }
  if (!py::hasattr(value, "indptr") ||
      !py::getattr(value, "format", py::none()).equal(py::str("csr")))
    return {};
  const py::tuple shape = value.attr("shape");
  if (shape.size() != 2 || shape[0].cast<Index>() > most_rows) return {};
  const py::array data = value.attr("data"), indices = value.attr("indices"),
                  indptr = value.attr("indptr");
  if (!is_plain<double>(data) && !is_plain<float>(data)) return {};
  try {
    const Matrix view = csr_view(data, indices, indptr, shape[1].cast<Index>(), order);
    if (view.rows == 0 || view.rows != shape[0].cast<Index>()) return {};
    return OwnedMatrix{view, py::make_tuple(data, indices, indptr)};
  } catch (const std::invalid_argument&) {
    return {};
  }
}

// A table of coefficients in either order. A vector is one row.
struct Table {
  simd::Strided<double> values;
  Index rows, cols;
};

std::optional<Table> plain_table(py::handle value) {
  if (!is_plain<double>(value, py::array::c_style | py::array::f_style)) return {};
  const py::array array = as_array(value);
  if (array.size() == 0 || array.ndim() < 1 || array.ndim() > 2) return {};
  const Index cols = array.shape(array.ndim() - 1), rows = array.size() / cols;
  const auto* values = static_cast<const double*>(array.data());
  return array.flags() & py::array::c_style ? Table{{values, cols, 1}, rows, cols}
                                            : Table{{values, 1, rows}, rows, cols};
}

std::optional<Vector> plain_intercepts(py::handle value, Index count) {
  if (PyFloat_Check(value.ptr()) && count == 1) return Vector{value.cast<double>()};
  if (!is_plain<double>(value, py::array::c_style)) return {};
  const py::array array = as_array(value);
  if (array.ndim() != 1 || array.size() != count) return {};
  const auto* values = static_cast<const double*>(array.data());
  return Vector(values, values + count);
}

py::object if_finite(const Doubles& scores) {
  return std::isfinite(simd::max_magnitude(Values(scores.data(), scores.size())))
             ? py::object(scores)
             : py::none();
}

py::object linear_scores(py::handle X, py::handle coef, py::handle intercept) {
  const auto rows = plain_matrix(X, kMostFewRows, IndexOrder::kAny);
  if (!rows) return py::none();
  const auto table = plain_table(coef);
  if (!table || table->cols != rows->view.cols ||
      stored_entries(rows->view) * table->rows > kMostQuickEntries)
    return py::none();
  const auto intercepts = plain_intercepts(intercept, table->rows);
  if (!intercepts) return py::none();
  Doubles scores({rows->view.rows, table->rows});
  Control control;
  Team team(1, control);
  const FittedModel model{Values(table->values.values, table->rows * table->cols),
                          table->values.across != 1, *intercepts};
  predict_scores(Design(rows->view, {}), model, {scores.mutable_data(), size_t(scores.size())},
                 team);
  return if_finite(scores);
}

// None, or the model's n_support_, which must add up to `total`.
std::optional<std::vector<Index>> plain_class_sizes(py::handle value, Index total) {
  if (value.is_none()) return std::vector<Index>{};
  if (!is_plain<int32_t>(value, py::array::c_style) || as_array(value).ndim() != 1) return {};
  const auto* first = static_cast<const int32_t*>(as_array(value).data());
  const std::vector<Index> sizes(first, first + as_array(value).size());
  if (std::accumulate(sizes.begin(), sizes.end(), Index{0}) != total || std::ranges::min(sizes) < 0)
    return {};
  return sizes;
}

// `get_execution` is called only for a large model, since that takes as long as a small one does.
py::object kernel_scores(py::handle X, py::handle vectors, py::handle coef, py::handle class_sizes,
                         py::handle intercept, const simd::Formula& formula, bool is_distance,
                         py::handle get_execution) {
  const auto rows = plain_matrix(X, kMostFewRows, IndexOrder::kCanonical);
  if (!rows) return py::none();
  const auto points =
      plain_matrix(vectors, std::numeric_limits<Index>::max(), IndexOrder::kCanonical);
  const auto table = plain_table(coef);
  if (!points || !table || as_array(coef).ndim() != 2 || points->view.cols != rows->view.cols ||
      table->cols != points->view.rows)
    return py::none();
  // The general route drops the empty columns of very wide rows, and transposes coefficients.
  if (points->view.cols > stored_entries(points->view) ||
      (table->rows > 1 && table->values.down != 1))
    return py::none();
  const auto sizes = plain_class_sizes(class_sizes, table->cols);
  if (!sizes) return py::none();
  const Index classes = std::ssize(*sizes),
              outputs = classes > 2 ? pair_count(classes) : table->rows;
  const auto intercepts = plain_intercepts(intercept, outputs);
  if (!intercepts || (classes > 2 && table->rows != classes - 1)) return py::none();

  Doubles scores({rows->view.rows, outputs});
  const std::span out(scores.mutable_data(), scores.size());
  const auto score = [&](Team& team) {
    if (!std::isfinite(max_magnitude(rows->view, team))) return false;
    const Values weights(table->values.values, table->rows * table->cols);
    score_by_leaf(rows->view, {points->view, formula, is_distance, *sizes, weights, *intercepts},
                  out, team);
    return true;
  };
  Control control;
  Team alone(1, control);
  const bool is_quick = stored_entries(points->view) * rows->view.rows <= kMostQuickEntries;
  const bool is_done =
      is_quick ? score(alone) : run(call_python(get_execution).cast<Execution>(), score);
  return is_done ? if_finite(scores) : py::none();
}

}  // namespace

void bind_few_rows(py::module_& module) {
  ndarray_type = Py_TYPE(py::array().ptr());
  module.def("few_linear_scores", linear_scores);
  module.def("few_kernel_scores", kernel_scores);
}

}  // namespace pylinclf::bindings
