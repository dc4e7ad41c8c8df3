#include "softmax_descent.hpp"

#include <utility>

#include "../../core/route.hpp"
#include "../../simd/dispatch.hpp"

namespace pylinclf {
namespace {

// As in PrimalDescent, a weight is damped until its step would move no score further than this.
constexpr double kLongestScoreStep = 4;
// Relative to the diagonal. It outweighs float32's rounding, where the Hessian is singular.
constexpr double kLeastDamping = 1e-6;
constexpr double kLeastCurvature = 1e-100, kFlatDamping = 1e-6;
// The squared violation must fall by as much as it did in the last Newton step, and then some
// (after Eisenstat and Walker, 1996), within these limits.
constexpr double kLeastReduction = 0.04, kGreatestReduction = 1e-6, kReductionPower = 1.5;
// A face is left once its own squared violation is this share of that of the other weights.
constexpr double kFaceShare = 0.1;
constexpr double kProductsPerModel = 200;
// Sampled blocks come in when a model's products have cost as much as they would. Later models have
// them from the start, unless their cost has grown by more than this factor.
constexpr double kBlockGrowth = 4;
constexpr double kMostBlockBytes = 2 * kSpareCopyBytes;
// A step on the face that a proximal step fails to mend is cut by this factor, so many times.
constexpr double kRetreat = 0.25;
constexpr int kMostRetreats = 2;

// The t that minimises the sum of penalty(value + t).
double best_shift(WeightPenalty penalty, Vector values) {
  std::ranges::sort(values, std::greater{});
  const double count = values.size(), sum = std::accumulate(values.begin(), values.end(), 0.0);
  const auto slope = [&](double positives, double t) {
    return penalty.l1 * (2 * positives - count) + penalty.l2 * (sum + count * t);
  };
  Index positives = 0;
  while (positives < count && slope(positives + 1, -values[positives]) < 0) ++positives;
  const bool is_at_kink = positives < count && slope(positives, -values[positives]) <= 0;
  const double best = is_at_kink ? -values[positives] : -slope(positives, 0) / (penalty.l2 * count);
  return Bounds{penalty.bounds.lower - values.back(), penalty.bounds.upper - values[0]}.clamp(best);
}

}  // namespace

SoftmaxDescent::SoftmaxDescent(const RowLossSum& data, Penalty penalty, Team& team)
    : data_(data),
      shape_(data.shape),
      penalty_(penalty),
      team_(team),
      reaches_(shape_.features + 1),
      blocks_(shape_.outputs) {
  Design::Stage stage;
  for (Index row = 0; row < data.design.rows(); ++row) {
    team.control().poll_at_step(row);
    if (data.loss.targets.costs[row] == 0) continue;
    for_each_entry(data.design.load(row, stage)[0],
                   [&](Index f, double x) { reaches_[f] = std::max(reaches_[f], std::abs(x)); });
  }
  reaches_.back() = 1;
}

template <class Visitor>
void SoftmaxDescent::for_each_class(Visitor visit) const {
  const double each = has_samples_ ? 1.0 * set_.size() / shape_.outputs : 1;
  team_.run(shape_.outputs, kStreamingCost * set_.size() * each, visit);
}

void SoftmaxDescent::pose(Indices set, Values point, Values gradient) {
  const auto output_at = [&](Index place) { return shape_.feature_and_output(set[place]).second; };
  places_ = index_range(0, std::ssize(set));
  std::ranges::stable_sort(places_, {}, output_at);
  set_ = gather(set, places_);
  values_ = gather(point, set_);
  slopes_ = gather(gradient, set_);

  const SoftmaxHessian& hessian = hessian_.emplace(data_, set_, reaches_, team_);

  const Index ones = hessian.shape().features;
  starts_.assign(shape_.outputs + 1, 0);
  rows_.assign(ones, {});
  weights_.clear();
  for (Index k = 0; k < std::ssize(set_); ++k) {
    const auto [feature, output] = shape_.feature_and_output(set_[k]);
    const Index column = hessian.column(k);
    const WeightPenalty own = penalty_.at(shape_, set_[k]);
    const double total = hessian.sum(ones, output), diagonal = hessian.diagonal(column, output);
    const double mean = column < ones && total > 0 ? hessian.sum(column, output) / total : 0;
    const double curvature = std::max(diagonal - mean * hessian.sum(column, output), 0.0);
    const double pull = own.violation(values_[k], slopes_[k]) * reaches_[feature];
    double damping = std::max(kLeastDamping * diagonal, pull / kLongestScoreStep - diagonal);
    if (!(curvature + damping > kLeastCurvature)) damping = kFlatDamping;
    weights_.push_back({column, own, mean, damping, curvature + damping});
    if (own.l1 + own.l2 > 0) rows_[column].push_back(k);
    ++starts_[output + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::erase_if(rows_, [](const auto& row) { return row.size() < 2; });
  work_ = 0;
}

Vector SoftmaxDescent::values() const {
  Vector values(values_.size());
  for (size_t k = 0; k < values.size(); ++k) values[places_[k]] = values_[k];
  return values;
}

double SoftmaxDescent::blocks_cost() const {
  const double gram_cost = hessian_->design().gram_cost();
  double cost = 0, bytes = 0;
  for (Index o = 0; o < shape_.outputs; ++o) {
    const Index side = starts_[o + 1] - starts_[o];
    cost += sampled_block_cost(hessian_->design(), gram_cost, side);
    bytes += 2 * sizeof(double) * side * side;
  }
  return bytes <= kMostBlockBytes ? cost : kInfinity;
}

void SoftmaxDescent::make_blocks(bool are_sampled) {
  if (std::exchange(has_samples_, are_sampled) != are_sampled) length_ = 1;
  team_.run(shape_.outputs, has_samples_ ? blocks_cost() : 0, [&](Index o) {
    blocks_[o] = has_samples_ ? make_sampled_block(of_class(weights_, o), *hessian_, o, team_)
                              : make_diagonal_block(of_class(weights_, o), shape_.has_intercept);
  });
}

bool SoftmaxDescent::solve(double max_work) {
  max_work = std::min(max_work, kProductsPerModel * hessian_->product_cost());
  const double patience = is_chosen("class_blocks") ? blocks_cost() : kInfinity;
  make_blocks(patience <= kBlockGrowth * most_work_);
  shift_full_rows();
  const Vector none(set_.size());
  const double first = violation(slopes_, none).total();
  const double pace = first / std::exchange(last_violation_, first);
  const double target =
      first *
      std::max(kGreatestReduction, std::min(kLeastReduction, std::pow(pace, kReductionPower)));

  for (Move lead{none, none}; work_ < max_work;) {
    if (const double change = take_proximal_step(lead); !(change < 0)) return change == 0;
    shift_full_rows();
    if (violation(slopes_, none).total() <= target) return true;
    if (!has_samples_ && work_ >= patience) make_blocks(true);
    lead = conjugate_gradients(target, has_samples_ ? max_work : std::min(max_work, patience));
    if (overshoot(lead.step) > 0) continue;
    simd::add_scaled(1, lead.step, values_);
    simd::add_scaled(1, lead.bend, slopes_);
    lead = {none, none};
    if (violation(slopes_, none).total() <= target) return true;
  }
  return false;
}

Vector SoftmaxDescent::bend(Values step) {
  work_ += hessian_->product_cost();
  most_work_ = std::max(most_work_, work_);
  Vector product = hessian_->times(step);
  for (size_t k = 0; k < step.size(); ++k) product[k] += weights_[k].damping * step[k];
  return product;
}

// At v + step, where the quadratic has these slopes, if each weight's piece of the penalty went on.
SoftmaxDescent::Violation SoftmaxDescent::violation(Values slopes, Values step) const {
  Violation found;
  for (Index o = 0; o < shape_.outputs; ++o) {
    const double pull = shape_.has_intercept ? slopes[starts_[o + 1] - 1] : 0;
    for (Index k = starts_[o]; k < starts_[o + 1]; ++k) {
      const auto& [column, penalty, mean, damping, curvature] = weights_[k];
      const double own =
          penalty.violation(values_[k], slopes[k] - mean * pull + penalty.l2 * step[k]);
      (weights_[k].is_free(values_[k]) ? found.on_face : found.off_face) +=
          own * own / (curvature + penalty.l2);
    }
  }
  return found;
}

// About what it would cost to bring the weights back that this step takes out of their pieces.
double SoftmaxDescent::overshoot(Values step) const {
  double cost = 0;
  for (size_t k = 0; k < step.size(); ++k) {
    const double wanted = values_[k] + step[k];
    const double excess = wanted - weights_[k].penalty.piece(values_[k]).clamp(wanted);
    cost += weights_[k].curvature * excess * excess / 2;
  }
  return cost;
}

// The loss does not see a shift that all of a feature's weights share, so the best one is free.
void SoftmaxDescent::shift_full_rows() {
  for (const std::vector<Index>& row : rows_) {
    if (std::ssize(row) < shape_.outputs) continue;
    const WeightPenalty penalty = weights_[row[0]].penalty;
    const double shift = best_shift(penalty, gather(values_, row));
    for (const Index k : row) values_[k] = penalty.bounds.clamp(values_[k] + shift);
  }
}

// So where a feature's free weights have most of its curvature, their shift meets only that of the
// others. The blocks miss that.
std::vector<SoftmaxDescent::Shift> SoftmaxDescent::soft_shifts(Values residual) const {
  std::vector<Shift> shifts;
  for (const std::vector<Index>& row : rows_) {
    Shift shift;
    double held = 0, free = 0;
    Index free_count = 0;
    auto next = row.begin();
    for (Index o = 0; o < shape_.outputs; ++o) {
      if (next == row.end() || *next >= starts_[o + 1]) {
        held += hessian_->diagonal(weights_[row[0]].column, o);
      } else if (const ClassWeight& weight = weights_[*next]; weight.is_free(values_[*next])) {
        held += weight.penalty.l2 + weight.damping;
        free += weight.curvature;
        ++free_count;
        shift.entries.emplace_back(*next++, 1);
      } else {
        // A class whose weight is held follows the shift with its intercept.
        held += weight.curvature;
        if (shape_.has_intercept) shift.entries.emplace_back(starts_[o + 1] - 1, weight.mean);
        ++next;
      }
    }
    const bool is_flat = free_count == shape_.outputs && weights_[row[0]].penalty.l2 == 0;
    if (free <= held || free_count < 2 || is_flat) continue;

    // It is damped until it would not go far beyond the first kink or bound.
    double pull = 0, room = kInfinity;
    for (const auto& [k, entry] : shift.entries) pull += entry * residual[k];
    for (const Index k : row) {
      const Bounds piece = weights_[k].penalty.piece(values_[k]);
      if (piece.surround(values_[k]))
        room = std::min(room, pull > 0 ? piece.upper - values_[k] : values_[k] - piece.lower);
    }
    shift.factor = 1 / std::max(held, std::abs(pull) / (2 * room));
    if (shift.factor * free > 1 && shift.factor < kInfinity) shifts.push_back(std::move(shift));
  }
  return shifts;
}

Vector SoftmaxDescent::precondition(Values residual, std::span<const Shift> shifts) const {
  Vector result(residual.begin(), residual.end());
  for_each_class([&](Index o) { blocks_[o]->solve(of_class(result, o)); });
  for (const auto& [entries, factor] : shifts) {
    double pull = 0;
    for (const auto& [k, entry] : entries) pull += entry * residual[k];
    for (const auto& [k, entry] : entries) result[k] += factor * pull * entry;
  }
  return result;
}

// Newton's step on the face. It ends early if that turns out to be the wrong face.
SoftmaxDescent::Move SoftmaxDescent::conjugate_gradients(double target, double max_work) {
  const size_t size = set_.size();
  for_each_class([&](Index o) { blocks_[o]->choose_face(of_class(values_, o)); });
  std::optional<std::vector<Shift>> shifts;
  Move move{Vector(size), Vector(size)};
  Vector slopes = slopes_, residual(size), search(size);
  for (double square = 1, gain = 0; work_ < max_work;) {
    for (size_t k = 0; k < size; ++k) {
      const WeightPenalty& penalty = weights_[k].penalty;
      const double slope = slopes[k] + penalty.slope(values_[k]) + penalty.l2 * move.step[k];
      residual[k] = weights_[k].is_free(values_[k]) ? -slope : 0;
    }
    if (!shifts) shifts = soft_shifts(residual);
    Vector next = precondition(residual, *shifts);
    const double previous = std::exchange(square, simd::dot(residual, next));
    simd::add_scaled(square / previous, search, next);
    search.swap(next);
    const Vector bent = bend(search);
    double curvature = simd::dot(search, bent);
    for (size_t k = 0; k < size; ++k) curvature += weights_[k].penalty.l2 * search[k] * search[k];
    const double length = square / curvature;
    if (!(length > 0 && std::isfinite(length))) break;
    // A step along a flat direction can end far outside the face, and is then cut.
    const auto gain_at = [&](double part) {
      return gain + part * square * (1 - part / length / 2);
    };
    const auto goes_too_far = [&](double part) {
      Vector step = move.step;
      simd::add_scaled(part, search, step);
      return overshoot(step) > gain_at(part);
    };
    double part = length;
    for (int cuts = 0; cuts < kMostScalarSteps && goes_too_far(part); ++cuts) part /= 2;
    simd::add_scaled(part, search, move.step);
    simd::add_scaled(part, bent, move.bend);
    simd::add_scaled(part, bent, slopes);
    gain = gain_at(part);
    const Violation left = violation(slopes, move.step);
    if (part < length || left.total() <= target || left.on_face <= kFaceShare * left.off_face)
      break;
  }
  return move;
}

// From v + lead, which may be outside the face. If the objective does not fall, it is tried from
// nearer to v, and at last with a shorter length. Returns the objective's change, which is zero if
// rounding leaves no way down, and NaN if float32 has overflowed.
double SoftmaxDescent::take_proximal_step(const Move& lead) {
  const size_t size = set_.size();
  const int retreats = simd::max_magnitude(lead.step) > 0 ? kMostRetreats + 1 : 0;
  for (int attempt = 0; attempt < kMostScalarSteps; ++attempt) {
    const double share = attempt < retreats ? std::pow(kRetreat, attempt) : 0;
    Vector next = values_, slopes = slopes_, step(size), own(size), squares(shape_.outputs);
    simd::add_scaled(share, lead.step, next);
    simd::add_scaled(share, lead.bend, slopes);
    for_each_class(
        [&](Index o) { blocks_[o]->step(of_class(next, o), of_class(slopes, o), length_); });
    for (size_t k = 0; k < size; ++k) {
      step[k] = next[k] - values_[k];
      own[k] = step[k] - share * lead.step[k];
    }
    const Vector bent = bend(step);
    double change = simd::dot(step, slopes_) + simd::dot(step, bent) / 2;
    if (!std::isfinite(change)) return kNaN;
    if (simd::max_magnitude(step) == 0) return 0;
    for (size_t k = 0; k < size; ++k) change += weights_[k].penalty.change(values_[k], next[k]);

    // The next length is the one at which the blocks would have been right about this step.
    for_each_class([&](Index o) { squares[o] = blocks_[o]->square(of_class(own, o)); });
    const double curvature = simd::dot(own, bent) - share * simd::dot(own, lead.bend);
    const double fitting = std::accumulate(squares.begin(), squares.end(), 0.0) / curvature;
    const double longest = change < 0 || share > 0 ? std::min(2 * length_, 1.0) : length_ / 2;
    length_ = fitting > 0 ? std::min(fitting, longest) : longest;
    if (change >= 0) continue;
    values_ = std::move(next);
    simd::add_scaled(1, bent, slopes_);
    return change;
  }
  return 0;
}

}  // namespace pylinclf
