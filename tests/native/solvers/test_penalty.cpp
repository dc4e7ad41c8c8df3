#include <pylinclf/core/route.hpp>
#include <pylinclf/plan/linear_fit.hpp>
#include <pylinclf/solvers/linear/distributed.hpp>

#include "../support.hpp"

namespace {

constexpr double kTightTol = 1e-9;

LinearModel certified_fit(const Matrix& X, const LinearProblem& problem) {
  Threads threads(2);
  LinearModel model = fit(X, problem, threads.team);
  for (const Report& report : model.reports) {
    CHECK(report.reason == StopReason::kConverged);
    CHECK(report.duality_gap <= kTightTol * report.objective);
  }
  return model;
}

// For a whole Hessian, for screening, and for sparse columns.
std::vector<Data> data_for_each_model() {
  return {Data(300, 8), Data(60, 1500), Data(300, 900, 0.02)};
}

TEST_CASE("positive penalty factors equal rescaled columns") {
  for (const Data& data : data_for_each_model()) {
    for (const LossKind loss : {LossKind::kSoftmax, LossKind::kSquaredHinge}) {
      for (const double l1 : {1, 0}) {
        CAPTURE(data.cols);
        CAPTURE(loss);
        CAPTURE(l1);
        std::vector<FeaturePenalty> features;
        Vector scales, scaled = data.values;
        for (const double random : random_vector(data.cols)) {
          scales.push_back(std::exp(2 * random));
          features.push_back({std::pow(scales.back(), 2 - l1)});
        }
        for (size_t k = 0; k < scaled.size(); ++k) scaled[k] /= scales[k % data.cols];
        const Vector costs(data.rows, 0.5);
        LinearProblem problem{
            loss, {data.labels, Data::kClasses, costs}, {l1, 1 - l1}, true, {kTightTol}};
        LinearModel plain = certified_fit(dense_matrix(scaled, data.cols), problem);
        problem.penalty.features = features;
        const LinearModel model = certified_fit(data.matrix(), problem);
        CHECK(merged(model.reports).objective ==
              doctest::Approx(merged(plain.reports).objective).epsilon(2 * kTightTol));
        for (size_t k = 0; k < model.tables.size(); ++k) {
          const Index j = k % (data.cols + 1);
          plain.tables[k] = j < data.cols ? plain.tables[k] / scales[j] : model.tables[k];
        }
        CHECK(largest_difference(model.tables, plain.tables) < 1e-3);
      }
    }
  }
}

// Checks a model of squared errors against the conditions of optimality, worked out from X.
void check_optimal(const Data& data, Values y, Penalty penalty, Values table,
                   const Report& report) {
  Vector gradient(data.cols + 1);
  double objective = 0;
  for (Index i = 0; i < data.rows; ++i) {
    const Values x = Values(data.values).subspan(i * data.cols, data.cols);
    const double error = std::inner_product(x.begin(), x.end(), table.begin(), table.back()) - y[i];
    for (Index j = 0; j <= data.cols; ++j) gradient[j] += 2 * error * (j < data.cols ? x[j] : 1);
    objective += error * error;
  }
  double worst = std::abs(gradient.back());
  for (Index j = 0; j < data.cols; ++j) {
    const auto [factor, bounds] = penalty.features[j];
    const double w = table[j], l1 = factor * penalty.l1, l2 = factor * penalty.l2;
    REQUIRE((bounds.lower <= w && w <= bounds.upper));
    objective += l1 * std::abs(w) + l2 * w * w / 2;
    const double moved = w - gradient[j] - l2 * w;  // a proximal step, which must come back to w
    worst = std::max(worst, std::abs(bounds.clamp(moved - std::clamp(moved, -l1, l1)) - w));
  }
  CHECK(worst < 0.05);
  CHECK(report.objective == doctest::Approx(objective).epsilon(1e-11));
}

TEST_CASE("bounds are respected and certified, in the units of the targets") {
  const FeaturePenalty kinds[] = {
      {1, {0, kInfinity}}, {1, {-kInfinity, 0}}, {2, {-0.3, 0.7}}, {1, {-1e30, 1e30}}, {}};
  for (const Data& data : {Data(300, 8), Data(60, 1500), Data(200, 5000, 0.001)}) {
    std::vector<FeaturePenalty> features;
    for (Index j = 0; j < data.cols; ++j) features.push_back(kinds[j % 5]);
    features[5] = {0, {1, 1}};  // an offset
    features.back() = {1, {0.1, kInfinity}};
    Vector y = random_vector(data.rows, 3);
    for (Index i = 0; i < data.rows; ++i) y[i] = 100 + 30 * (y[i] + data.labels[i]);
    const Vector costs(data.rows, 1);
    for (const Penalty penalty : {Penalty{20, 0, features}, {10, 3, features}, {0, 3, features}}) {
      CAPTURE(data.cols);
      CAPTURE(penalty.l1);
      LinearProblem problem{
          LossKind::kSquaredTube, {{}, 2, costs, {y}}, penalty, true, {kTightTol}};
      const LinearModel model = certified_fit(data.matrix(), problem);
      REQUIRE(model.columns.empty());
      check_optimal(data, y, penalty, model.tables, model.reports[0]);

      // Far from the optimum, the gap still bounds the distance to it.
      Threads threads(1);
      for (problem.rule.max_iter = 0; problem.rule.max_iter < 2; ++problem.rule.max_iter) {
        const Report early = fit(data.matrix(), problem, threads.team).reports[0];
        CHECK(early.objective - early.duality_gap <= model.reports[0].objective * (1 + kTightTol));
      }
    }
  }
}

TEST_CASE("softmax within bounds has the same optimum by passes as by its whole Hessian") {
  const FeaturePenalty kinds[] = {
      {1, {0, kInfinity}}, {2, {-0.1, 0.2}}, {0, {-1, 1}}, {1, {0.1, 3}}, {}};
  for (const Data& data : {Data(300, 20), Data(300, 100, 0.1)}) {
    std::vector<FeaturePenalty> features;
    for (Index j = 0; j < data.cols; ++j) features.push_back(kinds[j % 5]);
    const Vector costs(data.rows, 1);
    for (const Penalty penalty : {Penalty{1, 0, features}, {1, 3, features}, {0, 3, features}}) {
      CAPTURE(data.cols);
      CAPTURE(penalty.l1);
      const auto optimum = [&](bool by_hessian) {
        override_route("dense_model", by_hessian);
        const LinearModel model = certified_fit(
            data.matrix(),
            {LossKind::kSoftmax, {data.labels, Data::kClasses, costs}, penalty, true, {kTightTol}});
        CHECK(lift_overrides());
        return model.reports[0].objective;
      };
      CHECK(optimum(false) == doctest::Approx(optimum(true)).epsilon(2 * kTightTol));
    }
  }
}

TEST_CASE("a penalty that no solver can honour is refused") {
  const Data data(30, 3);
  const Vector costs(data.rows, 1);
  const auto train = [&](LossKind loss, std::vector<FeaturePenalty> features) {
    certified_fit(data.matrix(),
                  {loss, {data.labels, 3, costs}, {0, 1, features}, true, {kTightTol}});
  };
  CHECK_REJECTS("for each feature", train(LossKind::kLogistic, {{2}}));
  CHECK_REJECTS("factor", train(LossKind::kLogistic, {{-1}, {}, {}}));
  CHECK_REJECTS("hold no number", train(LossKind::kLogistic, {{1, {1, 0}}, {}, {}}));
  CHECK_REJECTS("hold no number", train(LossKind::kLogistic, {{1, {kNaN, 0}}, {}, {}}));
}

TEST_CASE("an L1 problem trains on sums alone, with no rows in memory") {
  // The second has too many weights for a whole Hessian.
  for (const Data& data : {Data(300, 8), Data(90, 900, 0.05)}) {
    CAPTURE(data.cols);
    const Design design(data.matrix(), {});
    const Vector costs(data.rows, 1);
    const LinearProblem problem{
        LossKind::kSoftmax, {data.labels, Data::kClasses, costs}, {1, 0}, true, {kTightTol}};
    Threads threads(1);
    const auto total = [&](const Question& question, Index) {
      return partition_sums(design, problem.loss, problem.rows.targets(0), true, question,
                            threads.team);
    };
    const ModelShape shape = design.shape(Data::kClasses, true);
    Vector table(shape.size());
    const Report report = train_remote(total,
                                       {problem.loss, problem.rows.targets(0), problem.penalty,
                                        shape, pass_costs(design, shape.outputs), 1, problem.rule},
                                       table, threads.team);
    CHECK(report.reason == StopReason::kConverged);
    CHECK(report.route == "proximal_newton");
    CHECK(report.objective ==
          doctest::Approx(certified_fit(data.matrix(), problem).reports[0].objective)
              .epsilon(2 * kTightTol));
  }
}

}  // namespace
