// The inner nodes of a kernel expression. All are elementwise.
#pragma once

#include "../simd/dispatch.hpp"
#include "node.hpp"

namespace pylinclf {

template <class T>
simd::Tile<T> spare_tile(const TileRequest<T>& request, const Node& owner, simd::Tile<T> like) {
  Buffer<T>& buffer = request.spare_tiles[owner.traits.height];
  return {buffer.reserve(round_up(like.rows, simd::kTileRowStep) * like.width), like.rows,
          like.width};
}

class Constant : public NodeOf<Constant> {
 public:
  explicit Constant(double value) : value_(value) {}

  template <class T>
  void fill(const TileRequest<T>&, simd::Tile<T> out) const {
    std::fill_n(out.values, out.rows * out.width, static_cast<T>(value_));
  }

  RoundingBound rounding_bound(Point, std::span<const RowSummary>) const override {
    return bound_of_constant(value_);
  }

 private:
  const double value_;
};

// formula(k): a multiple, a power or an exponential.
class Mapped : public NodeOf<Mapped> {
 public:
  Mapped(const Node& child, simd::Formula formula) : child_(child), formula_(formula) {
    traits.include(child.traits);
  }

  template <class T>
  void fill(const TileRequest<T>& request, simd::Tile<T> out) const {
    child_.evaluate(request, out);
    simd::tile_ops<T>().apply(formula_, nullptr, nullptr, out);
  }

  RoundingBound rounding_bound(Point point, std::span<const RowSummary> summaries) const override {
    const auto [profile, scale, offset, degree] = formula_;
    const RoundingBound base = child_.rounding_bound(point, summaries);
    // Even a zeroth power evaluates its base.
    if (profile != simd::kPowerProfile || base.rounding == kInfinity) return kNoBound;
    return bound_of_power(base, scale, offset, degree);
  }

 private:
  const Node& child_;
  const simd::Formula formula_;
};

// A sum or a product of any number of kernels.
class Combined : public NodeOf<Combined> {
 public:
  Combined(std::vector<const Node*> children, bool is_product)
      : children_(std::move(children)), is_product_(is_product) {
    require(!children_.empty(), "a sum or product needs at least one kernel");
    for (const Node* child : children_) traits.include(child->traits);
  }

  template <class T>
  void fill(const TileRequest<T>& request, simd::Tile<T> out) const {
    const auto& ops = simd::tile_ops<T>();
    const simd::Tile<T> operand = spare_tile(request, *this, out);
    children_[0]->evaluate(request, out);
    for (const Node* child : std::span(children_).subspan(1)) {
      child->evaluate(request, operand);
      (is_product_ ? ops.multiply : ops.add)(operand.values, out);
    }
  }

  RoundingBound rounding_bound(Point point, std::span<const RowSummary> summaries) const override {
    const auto combine = is_product_ ? bound_of_product : bound_of_sum;
    RoundingBound total = children_[0]->rounding_bound(point, summaries);
    for (const Node* child : std::span(children_).subspan(1)) {
      total = combine(total, child->rounding_bound(point, summaries));
    }
    return total;
  }

 private:
  const std::vector<const Node*> children_;
  const bool is_product_;
};

// coef[0] + coef[1] k + coef[2] k^2 + ..., by Horner's rule.
class PolynomialOf : public NodeOf<PolynomialOf> {
 public:
  PolynomialOf(const Node& child, Vector coef) : child_(child), coef_(std::move(coef)) {
    require(!coef_.empty(), "a polynomial needs at least one coefficient");
    traits.include(child.traits);
    traits.cost += 2 * coef_.size();
  }

  template <class T>
  void fill(const TileRequest<T>& request, simd::Tile<T> out) const {
    const auto& ops = simd::tile_ops<T>();
    const simd::Tile<T> base = spare_tile(request, *this, out);
    child_.evaluate(request, base);
    std::fill_n(out.values, out.rows * out.width, static_cast<T>(coef_.back()));
    for (Index power = std::ssize(coef_) - 2; power >= 0; --power) {
      ops.multiply(base.values, out);
      ops.apply({.offset = coef_[power]}, nullptr, nullptr, out);
    }
  }

  RoundingBound rounding_bound(Point point, std::span<const RowSummary> summaries) const override {
    const RoundingBound base = child_.rounding_bound(point, summaries);
    if (base.rounding == kInfinity) return kNoBound;
    RoundingBound total = bound_of_constant(coef_.back());
    for (Index power = std::ssize(coef_) - 2; power >= 0; --power) {
      total = bound_of_sum(bound_of_product(total, base), bound_of_constant(coef_[power]));
    }
    return total;
  }

 private:
  const Node& child_;
  const Vector coef_;
};

// f(x) k(x, z) f(z)
class Scaled : public NodeOf<Scaled> {
 public:
  Scaled(const Node& child, Vector row_factors, Vector col_factors)
      : child_(child), row_factors_(std::move(row_factors)), col_factors_(std::move(col_factors)) {
    traits.include(child.traits);
    traits.sees_only_rows = false;
  }

  template <class T>
  void fill(const TileRequest<T>& request, simd::Tile<T> out) const {
    child_.evaluate(request, out);
    const auto& ops = simd::tile_ops<T>();
    T* factors = spare_tile(request, *this, out).values;
    const simd::Tile<T> products{factors + out.width, 1, out.width};
    std::fill_n(factors, out.width, 0);
    std::ranges::transform(request.cols, factors, [&](Index col) { return col_factors_[col]; });
    // f(x) f(z) is formed first, so that (x, z) rounds as (z, x) does. The cache relies on that.
    for (Index i = 0; i < out.rows; ++i) {
      std::copy_n(factors, out.width, products.values);
      if (request.is_diagonal) {
        ops.multiply(factors, products);
      } else {
        ops.apply({.scale = row_factors_[request.rows[i]]}, nullptr, nullptr, products);
      }
      ops.multiply(products.values, {out.values + i * out.width, 1, out.width});
    }
  }

  RoundingBound rounding_bound(Point point, std::span<const RowSummary> summaries) const override {
    // Two conversions and their product.
    const double factor = (point.is_left ? row_factors_ : col_factors_)[point.index];
    const RoundingBound factors = rounded({std::abs(factor), 0}, 3);
    return bound_of_product(child_.rounding_bound(point, summaries), factors);
  }

 private:
  const Node& child_;
  const Vector row_factors_, col_factors_;
};

}  // namespace pylinclf
