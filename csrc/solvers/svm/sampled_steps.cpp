#include "sampled_steps.hpp"

#include <bit>

#include "../../simd/dispatch.hpp"
#include "multipliers.hpp"
#include "survey.hpp"

namespace pylinclf {
namespace {

// The other variables will move too, so a sample is not worth solving more closely.
constexpr double kSampleReduction = 0.01;
constexpr Index kStepsPerSampledVariable = 10;
// For a product over more than one such part of the variables, a cache would compute whole columns.
constexpr Index kPartsOfAll = 50;

// A warm start must not draw the samples that the last fit has just solved.
uint64_t seed_from(Values beta) {
  uint64_t seed = 0;
  for (const double value : beta) seed = Random(seed ^ std::bit_cast<uint64_t>(value)).next();
  return seed;
}

}  // namespace

SampledSteps::SampledSteps(BoxQp& qp, Gram& gram, Team& team)
    : qp_(qp), gram_(gram), team_(team), random_(seed_from(qp.beta)) {}

// Each group has an equal share. Up to half of that is free variables, which fix its multiplier.
double SampledSteps::draw() {
  const std::vector<Index> support = qp_.support();
  const Index share = kSize / qp_.groups();
  sample_.clear();
  for (int group = 0; group < qp_.groups(); ++group) {
    const Index begin = qp_.begin(group), size = qp_.end(group) - begin;
    std::vector<Index> free = support;
    std::erase_if(free, [&](Index i) { return qp_.group_of(i) != group || !qp_.is_free(i); });
    for (Index k = 0; k < share; ++k) {
      const bool takes_free = k < std::min(share / 2, std::ssize(free));
      sample_.push_back(takes_free ? free[random_.below(std::ssize(free))]
                                   : begin + random_.below(size));
    }
  }
  std::ranges::sort(sample_);
  sample_.erase(std::unique(sample_.begin(), sample_.end()), sample_.end());

  const double seconds_before = team_.control().seconds_left();
  Vector sums(sample_.size());
  const Vector beta = gather(qp_.beta, support);
  const Index part = ceil_div(qp_.size(), kPartsOfAll);
  for (Index first = 0; first < std::ssize(sample_) && !support.empty(); first += part) {
    gram_.product(slice(Indices(sample_), first, part), support, beta, 1, gram_.fastest_precision(),
                  slice(std::span(sums), first, part));
  }
  gradient_ = gather(qp_.linear, sample_);
  simd::add_scaled(-1, sums, gradient_);
  return (seconds_before - team_.control().seconds_left()) * qp_.size() / sample_.size();
}

PerGroup<double> SampledSteps::solve(Monitor& monitor) {
  for (;;) {
    const PerGroup<double> multipliers = solve_sample(monitor);
    if (monitor.limit_reached() || !team_.control().in_time([&] { draw(); })) return multipliers;
  }
}

PerGroup<double> SampledSteps::solve_sample(Monitor& monitor) {
  const Index size = std::ssize(sample_);
  const std::vector<Index> places = index_range(0, size);
  BoxQp part{{}, gather(qp_.lower, sample_), gather(qp_.upper, sample_), gather(qp_.beta, sample_)};
  part.gradient = gradient_;
  part.split = qp_.split_among(sample_);
  Survey survey(part, team_);
  for (const Index k : places) qp_.gradient[sample_[k]] = gradient_[k];

  set_.load_block(gram_, sample_);
  const Index most_steps = std::min(kStepsPerSampledVariable * size, monitor.iterations_left());
  const double target = kSampleReduction * std::max(survey.take(places), 0.0);
  monitor.count(set_.optimise(qp_, target, most_steps, team_).steps);

  Vector way_back = std::exchange(part.beta, gather(qp_.beta, sample_));
  simd::add_scaled(-1, part.beta, way_back);
  set_.add_block_product(way_back, part.gradient);
  return find_multipliers(part, kInfinity, team_.control());
}

}  // namespace pylinclf
