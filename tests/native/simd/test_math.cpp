// The vector functions against libm, in every instruction set that this CPU runs.
#include <pylinclf/simd/dispatch.hpp>

#include "../support.hpp"

namespace {

using Reference = long double (*)(long double);

// A whole number of vectors of any width.
constexpr Index kGridSize = 2048;

Vector grid(double low, double high, Index size = kGridSize) {
  Vector points(size);
  for (Index k = 0; k < size; ++k) points[k] = low + (high - low) * k / (size - 1);
  return points;
}

// The largest relative error in units of T's epsilon. Rounding the argument of an exponential
// costs |x| such units, so each error is divided by 1 + |x| if `is_exponential`.
template <class T>
double worst_error(const std::vector<T>& points, const std::vector<T>& found, Reference exact,
                   bool is_exponential) {
  double worst = 0;
  for (size_t k = 0; k < points.size(); ++k) {
    const long double wanted = exact(points[k]);
    if (found[k] == wanted) continue;
    const double error = std::abs((found[k] - wanted) / wanted) / std::numeric_limits<T>::epsilon();
    if (std::isnan(error)) return kInfinity;
    worst = std::max(worst, error / (1 + is_exponential * std::abs(double{points[k]})));
  }
  return worst;
}

template <class T>
void check_profiles(const simd::TileOps<T>& ops) {
  const auto error = [&](simd::Formula formula, const Vector& at, Reference exact,
                         bool is_exponential) {
    const std::vector<T> points(at.begin(), at.end());
    std::vector<T> values = points;
    ops.apply(formula, nullptr, nullptr, {values.data(), 1, kGridSize});
    return worst_error(points, values, exact, is_exponential);
  };
  using simd::make_formula;
  const Reference exp_of_root = [](long double x) { return expl(-sqrtl(x)); };
  const Reference fifth_power = [](long double x) { return powl(2 * x + 1, 5); };
  CHECK(error(make_formula("exp"), grid(-80, 80), expl, true) < 2);
  CHECK(error(make_formula("exp_of_root", -1), grid(0, 9), exp_of_root, false) < 8);
  CHECK(error(make_formula("tanh"), grid(-20, 20), tanhl, false) < 4);
  CHECK(error(make_formula("tanh"), grid(-1e-6, 1e-6), tanhl, false) < 4);
  CHECK(error(make_formula("power", 2, 1, 5), grid(0, 10), fifth_power, false) < 8);
}

TEST_CASE("the profiles match libm") {
  for (const simd::Ops* ops : simd::supported_ops()) {
    INFO(std::string(ops->name));
    check_profiles(ops->float32);
    check_profiles(ops->float64);
  }
}

TEST_CASE("exp and softplus match libm, in a partial last vector too") {
  const Vector points = grid(-700, 700, 4001);
  for (const simd::Ops* ops : simd::supported_ops()) {
    INFO(std::string(ops->name));
    Vector value = points, slope = points, curvature = points;
    ops->rows.exp(value.data(), value.size());
    CHECK(worst_error(points, value, expl, true) < 2);

    ops->rows.softplus(points.data(), points.size(), value.data(), slope.data(), curvature.data());
    CHECK(worst_error(points, value, [](long double t) { return log1pl(expl(t)); }, true) < 4);
    CHECK(worst_error(points, slope, [](long double t) { return 1 / (1 + expl(-t)); }, true) < 4);
    CHECK(worst_error(
              points, curvature, [](long double t) { return 1 / (2 + 2 * coshl(t)); }, true) < 4);
  }
}

TEST_CASE("exp saturates, and max_magnitude finds a NaN anywhere") {
  for (const simd::Ops* ops : simd::supported_ops()) {
    INFO(std::string(ops->name));
    Vector ends{-kInfinity, -1e4, 0, 1e4};
    ops->rows.exp(ends.data(), ends.size());
    CHECK(ends == Vector{0, 0, 1, kInfinity});
    for (Index place = 0; place < 19; ++place) {
      Vector values(19, 1);
      values[place] = -3;
      CHECK(ops->rows.max_magnitude(values.data(), 8, 19) == 3);
      values[place] = kNaN;
      CHECK(std::isnan(ops->rows.max_magnitude(values.data(), 8, 19)));
    }
  }
}

TEST_CASE("a formula checks its name and degree") {
  CHECK_REJECTS("no profile 'nameless'", simd::make_formula("nameless"));
  CHECK_REJECTS("degree", simd::make_formula("power", 1, 0, -1));
}

}  // namespace
