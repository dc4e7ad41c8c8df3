#include "gram.hpp"

#include "../gram/repeated_product.hpp"

namespace pylinclf::bindings {
namespace {

Index add_function(OwnedExpression& self, const py::function& function) {
  const py::handle callable = self.owners.emplace_back(function);
  return self.function([=](Indices rows, Indices cols, double* out, Index stride) {
    const WithGil acquired;
    const Doubles block(call_python(callable, Integers(rows.size(), rows.data()),
                                    Integers(cols.size(), cols.data())));
    const Values values = view(block, "the kernel's result", {std::ssize(rows), std::ssize(cols)});
    for (size_t i = 0; i < rows.size(); ++i) {
      std::copy_n(&values[i * cols.size()], cols.size(), out + i * stride);
    }
  });
}

Index add_compiled(OwnedExpression& self, const py::capsule& capsule, const OwnedMatrix& left,
                   const OwnedMatrix& right, const Doubles& params) {
  // Cython names each exported capsule after its C signature.
  const std::string wanted =
      "int (double const *, Py_ssize_t, double const *, Py_ssize_t, Py_ssize_t, double const *, "
      "Py_ssize_t, double *)";
  const std::string found = capsule.name() ? capsule.name() : "unknown";
  if (found != wanted) {
    throw std::invalid_argument("a compiled kernel must have the signature " + wanted + ", not " +
                                found);
  }
  self.owners.insert(self.owners.end(), {capsule, left.owner, right.owner});
  return self.compiled(reinterpret_cast<CompiledKernel>(capsule.get_pointer()), left.view,
                       right.view, view(params, "params"));
}

void bind_nodes(py::class_<OwnedExpression>& expression) {
  using Self = OwnedExpression;
  expression
      .def("compare",
           [](Self& self, const OwnedMatrix& left, const OwnedMatrix& right, simd::Overlap overlap,
              bool is_distance, const Execution& execution) {
             self.owners.insert(self.owners.end(), {left.owner, right.owner});
             return run(execution, [&](Team& team) {
               return self.compare(left.view, right.view, overlap, is_distance, team);
             });
           })
      .def("leaf", &Self::leaf)
      .def("ratio",
           [](Self& self, Index comparison, const Execution& execution) {
             return run(execution, [&](Team& team) { return self.ratio(comparison, team); });
           })
      .def("constant", &Self::constant)
      .def("mapped", &Self::mapped)
      .def("combined", [](Self& self, const std::vector<Index>& children,
                          bool is_product) { return self.combined(children, is_product); })
      .def("polynomial",
           [](Self& self, Index child, const Vector& coef) { return self.polynomial(child, coef); })
      .def("scaled",
           [](Self& self, Index child, const Doubles& row_factors, const Doubles& col_factors) {
             const char* name = "the scaling function's result";
             return self.scaled(child, view(row_factors, name), view(col_factors, name));
           })
      .def(
          "stored",
          [](Self& self, const OwnedMatrix& values, bool is_symmetric) {
            self.owners.push_back(values.owner);
            return self.stored(values.view, is_symmetric);
          },
          "values"_a, "is_symmetric"_a = false)
      .def("function", add_function)
      .def("compiled", add_compiled);
}

Doubles block(const OwnedExpression& self, const Integers& row_array, const Integers& col_array,
              const Execution& execution) {
  const Indices rows = view(row_array, "rows"), cols = view(col_array, "cols");
  Doubles out({std::ssize(rows), std::ssize(cols)});
  const std::vector<double*> lines = line_starts(out.mutable_data(), rows.size(), cols.size());
  run_on_gram(self, execution, [&](Gram& gram, Team&) { gram.block(rows, cols, {lines}); });
  return out;
}

Doubles symmetric(const OwnedExpression& self, const Execution& execution) {
  self.require_square();
  Doubles out({self.rows(), self.rows()});
  const std::span values(out.mutable_data(), out.size());
  run_on_gram(self, execution, [&](TiledGram& gram, Team&) { gram.fill_symmetric(values); });
  return out;
}

Doubles diagonal(const OwnedExpression& self, const Execution& execution) {
  const Vector values = run_on_gram(self, execution, [&](Gram& gram, Team&) {
    return gram.diagonal(index_range(0, self.rows()));
  });
  return to_array(values);
}

// For tests of the rounding bound: the float32 matrix, (size, rounding) for each row, the float32
// product with `coef` and its rounding. None if the kernel is not computed in float32.
py::object in_single_precision(const OwnedExpression& self, const Doubles& coef_array,
                               const Execution& execution) {
  self.require_square();
  const Index size = self.rows();
  const Values coef = view(coef_array, "coef", {size});
  const Output<float> matrix({size, size});
  const Output bounds({size, 2}), sums({size});
  const double rounding = run_on_gram(self, execution, [&](TiledGram& gram, Team&) {
    gram.try_single_precision();
    if (gram.fastest_precision() != Precision::kSingle) return kNaN;
    const std::vector<Index> all = index_range(0, size);
    // Two halves, since a square block would be mirrored and not computed.
    const std::vector<float*> lines = line_starts(matrix.values.data(), size, size);
    for (const auto& [first, count] : {std::pair(Index{0}, size / 2), std::pair(size / 2, size)}) {
      gram.block(slice(Indices(all), first, count), all,
                 Lines<float>{slice(std::span(lines), first, count)});
    }
    gram.product(all, all, coef, 1, Precision::kSingle, sums.values);
    double* out = bounds.values.data();
    for (const RoundingBound bound : gram.rounding_bounds(all)) {
      *out++ = bound.size;
      *out++ = bound.rounding;
    }
    return gram.product_rounding();
  });
  if (std::isnan(rounding)) return py::none();
  return py::make_tuple(matrix.array, bounds.array, sums.array, rounding);
}

Doubles product(const OwnedExpression& self, const Integers& col_array, const Doubles& coef_array,
                const Execution& execution, const std::optional<Integers>& row_array,
                const std::optional<Doubles>& intercept_array) {
  const Indices rows = row_array ? view(*row_array, "rows") : Indices{};
  const Indices cols = view(col_array, "cols");
  const Values coef = view(coef_array, "the dual coefficients", {std::ssize(cols), kAnySize});
  const Index outputs = coef_array.shape(1);
  const Output sums({row_array ? std::ssize(rows) : self.rows(), outputs});
  const Values intercepts =
      intercept_array ? Values(intercept_array->data(), intercept_array->size()) : Values{};
  run_on_gram(self, execution, [&](TiledGram& gram, Team& team) {
    if (!row_array) return expand(gram, cols, coef, outputs, intercepts, sums.values, team);
    gram.product(rows, cols, coef, outputs, Precision::kDouble, sums.values);
  });
  return sums.array;
}

// One call at a time.
struct OwnedProduct {
  py::object expression;
  RepeatedProduct product;

  template <bool IsRough>
  Doubles multiply(const Doubles& coef_array, const Execution& execution) {
    const auto& kernel = expression.cast<const OwnedExpression&>();
    const Values coef = view(coef_array, "coef", {kernel.rows(), kAnySize});
    const Index outputs = coef_array.shape(1);
    const Vector sums = run_on_gram(kernel, execution, [&](TiledGram& gram, Team& team) {
      return IsRough ? product.rough(gram, coef, outputs, team)
                     : product.exact(gram, coef, outputs);
    });
    return Doubles({kernel.rows(), outputs}, sums.data());
  }
};

}  // namespace

void bind_gram(py::module_& module) {
  py::enum_<simd::Overlap>(module, "Overlap")
      .value("PRODUCT", simd::Overlap::kProduct)
      .value("MINIMUM", simd::Overlap::kMinimum)
      .value("HARMONIC", simd::Overlap::kHarmonic);
  py::class_<simd::Formula>(module, "Formula")
      .def(py::init(&simd::make_formula), "profile"_a, "scale"_a = 1.0, "offset"_a = 0.0,
           "degree"_a = 1);

  py::class_<OwnedExpression> expression(module, "Expression");
  expression.def(py::init<Index, Index>(), "rows"_a, "cols"_a)
      .def_property_readonly(
          "shape", [](const OwnedExpression& self) { return std::pair(self.rows(), self.cols()); })
      .def_property_readonly("cost",
                             [](const OwnedExpression& self) { return self.root().traits.cost; })
      .def("block", block, "rows"_a, "cols"_a, "execution"_a)
      .def("symmetric", symmetric, "execution"_a)
      .def("diagonal", diagonal, "execution"_a)
      .def("in_single_precision", in_single_precision, "coef"_a, "execution"_a)
      .def("product", product, "cols"_a, "coef"_a, "execution"_a, "rows"_a = py::none(),
           "intercepts"_a = py::none());
  bind_nodes(expression);

  py::class_<OwnedProduct>(module, "RepeatedProduct")
      .def(py::init([](py::object kernel, double tolerable_error, Index bytes) {
             return OwnedProduct{std::move(kernel), {tolerable_error, bytes}};
           }),
           "expression"_a, "tolerable_error"_a, "cache_bytes"_a)
      .def("rough", &OwnedProduct::multiply<true>, "coef"_a, "execution"_a)
      .def("exact", &OwnedProduct::multiply<false>, "coef"_a, "execution"_a)
      .def("become_exact", [](OwnedProduct& self) { self.product.become_exact(); });
}

}  // namespace pylinclf::bindings
