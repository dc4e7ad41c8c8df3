#include "study_fit.hpp"

#include "../gram/stored_gram.hpp"
#include "../gram/tiled_gram.hpp"
#include "linear_fit.hpp"
#include "svm_fit.hpp"

namespace pylinclf {
namespace {

// For the shared rows and matrices that are in use at once.
constexpr double kStudyBytes = 400 * kMegabyte;
// With the linear kernel, a plain fit hands over to another solver long before this.
constexpr Index kLinearStepsPerRow = 200;
// Entries whose deviation is under this share of their size may be constant but for rounding.
constexpr double kLeastDeviation = 1e-6;

// Gets the rows of some trials, their splits, and the scores of their set of columns.
using Trials = std::function<void(const Matrix& rows, Indices splits, double* scores, Team&)>;

// Calls work(), but leaves a problem that the core refuses to a plain fit, which can say why.
void unless_refused(auto work) {
  try {
    work();
  } catch (const MagnitudeError&) {
  }
}

Vector run_trials(const Study& study, Index outputs, bool may_centre, double shared_bytes,
                  const Trials& trials, Team& team) {
  const Index per_set = std::ssize(study.tests) * outputs;
  Vector scores(study.sets() * per_set, kNaN);
  const auto groups = splits_that_share(study);
  const Index count = study.sets() * std::ssize(groups);
  const double copy_bytes = 1.0 * sizeof(double) * study.X.rows * study.X.cols / study.sets();
  const Index at_once =
      std::clamp<double>(kStudyBytes / (shared_bytes + copy_bytes), 1, team.size());
  // Each fit counts its own subproblems, which must not pass for the study's progress.
  Control control(kInfinity, [&](double) { team.control().poll(); });
  Team own_team(team.size(), control);
  team.control().expect_subproblems(count);
  std::atomic<Index> next = 0;
  own_team.run(std::min(at_once, count),
               kScalarCost * study.sets() * study.counts.size() * kScalarCost, [&](Index) {
                 for (Index k; (k = next++) < count; team.control().advance(1)) {
                   control.poll();
                   const Index set = k / std::ssize(groups);
                   const Indices splits = groups[k % groups.size()];
                   const SharedColumns columns(study, set, splits[0], may_centre);
                   trials(columns.rows(), splits, scores.data() + set * per_set, own_team);
                 }
               });
  return scores;
}

bool has_converged(std::span<const Report> reports) {
  return std::ranges::all_of(
      reports, [](const Report& each) { return each.reason == StopReason::kConverged; });
}

void score_linear(const Matrix& X, Indices tests, const LinearProblem& problem,
                  const LinearModel& model, double* scores) {
  const Index outputs = problem.all_outputs(), width = model.tables.size() / outputs;
  // Softmax does not see a shift that all classes share. A fit takes the one that sums to zero.
  double shift = 0;
  for (Index o = 0; o < outputs && problem.traits().is_softmax; ++o)
    shift += model.tables[(o + 1) * width - 1] / outputs;
  Vector spread(model.columns.empty() ? 0 : X.cols);
  for (Index o = 0; o < outputs; ++o) {
    const Values table = Values(model.tables).subspan(o * width, width);
    for (size_t k = 0; k < model.columns.size(); ++k) spread[model.columns[k]] = table[k];
    const double* const w = model.columns.empty() ? table.data() : spread.data();
    for (size_t i = 0; i < tests.size(); ++i) {
      double sum = 0;
      for_each_entry(X, tests[i], [&](Index col, double x) { sum += w[col] * x; });
      scores[i * outputs + o] = sum + (table.back() - shift);
    }
  }
}

// The mean of each row's entries and their mean squared deviation, which give any split's variance.
class RowMoments {
 public:
  explicit RowMoments(const Matrix& X) : means_(X.rows), variances_(X.rows) {
    for (Index row = 0; row < X.rows; ++row) {
      double sum = 0, squares = 0;
      for_each_entry(X, row, [&](Index, double x) { sum += x; });
      const double mean = means_[row] = sum / X.cols;
      for_each_entry(X, row, [&](Index, double x) { squares += (x - mean) * (x - mean); });
      variances_[row] = (squares + (X.cols - entries_in_row(X, row)) * mean * mean) / X.cols;
    }
  }

  // NaN if the entries are all but constant.
  double variance(Values counts, Values weights) const {
    double total = 0, mean = 0, squares = 0;
    for (size_t i = 0; i < means_.size(); ++i) {
      total += counts[i] * weights[i];
      mean += counts[i] * weights[i] * means_[i];
    }
    mean /= total;
    for (size_t i = 0; i < means_.size(); ++i)
      squares += counts[i] * weights[i] * (variances_[i] + std::pow(means_[i] - mean, 2));
    return std::sqrt(squares / total) > kLeastDeviation * std::abs(mean) + 1e-140 ? squares / total
                                                                                  : kNaN;
  }

 private:
  Vector means_, variances_;
};

void run_svm_trial(const Study& study, Index split, SvmProblem problem, const double* matrix,
                   simd::Formula formula, double* scores, Team& team) {
  const Values factors = study.of_split(study.factors, split);
  std::vector<Index> members = index_range(0, study.X.rows);
  std::erase_if(members, [&](Index row) { return factors[row] * problem.bounds[row] == 0; });
  Vector bounds = gather(problem.bounds, members), values;
  for (size_t k = 0; k < members.size(); ++k) bounds[k] *= factors[members[k]];
  std::vector<Index> labels(members.size());
  if (study.labels.empty()) {
    problem.real.values = values = gather(study.of_split(study.values, split), members);
  } else {
    problem.labels = labels = gather(study.of_split(study.labels, split), members);
  }
  problem.bounds = bounds;
  StoredGram gram(matrix, study.X.rows, members, formula);
  const SvmModel model = fit(gram, problem, team);
  if (!has_converged(model.reports)) return;

  const Index classes = problem.classes, pairs = pair_count(classes);
  const auto [support, sizes, coef] = support_of(model.coef, labels, classes);
  Vector line(support.size());
  for (const Index row : study.tests_of(split)) {
    gram.fill(row, support, line.data());
    std::ranges::copy(model.intercepts, scores);
    for (Index own = 0, first = 0; own < classes; first += sizes[own++]) {
      for (Index column = 0; column < classes - 1; ++column) {
        double sum = 0;
        for (Index j = first; j < first + sizes[own]; ++j)
          sum += line[j] * coef[j * (classes - 1) + column];
        scores[pair_of(own, column, classes)] += sum;
      }
    }
    scores += pairs;
  }
}

}  // namespace

Vector run_study(const Study& study, const LinearProblem& problem, Team& team) {
  study.check();
  require_size(problem.rows.costs, study.X.rows, "C times the weights");
  const Index outputs = problem.all_outputs();
  const auto trials = [&](const Matrix& X, Indices all, double* scores, Team& own_team) {
    const Index bytes_each = sizeof(double) * outputs * (X.rows + X.cols);
    const Index at_once = std::max<Index>(kPartialSumBytes / bytes_each, 1);
    for (Index first = 0; first < std::ssize(all); first += at_once) {
      const Indices splits = slice(all, first, at_once);
      std::vector problems(splits.size(), problem);
      Vector costs(splits.size() * X.rows);
      for (size_t k = 0; k < splits.size(); ++k) {
        const std::span own = std::span(costs).subspan(k * X.rows, X.rows);
        std::ranges::transform(problem.rows.costs, study.of_split(study.factors, splits[k]),
                               own.begin(), std::multiplies{});
        problems[k].rows.costs = own;
        problems[k].rows.labels = study.of_split(study.labels, splits[k]);
        problems[k].rows.real.values = study.of_split(study.values, splits[k]);
      }
      unless_refused([&] {
        const std::vector<LinearModel> models = fit_many(X, problems, own_team);
        for (size_t k = 0; k < splits.size(); ++k) {
          if (!has_converged(models[k].reports)) continue;
          score_linear(X, study.tests_of(splits[k]), problem, models[k],
                       scores + study.test_starts[splits[k]] * outputs);
        }
      });
    }
  };
  return run_trials(study, outputs, false, kPartialSumBytes, trials, team);
}

Vector run_study(const Study& study, const SvmProblem& given, const StudyKernel& kernel,
                 Team& team) {
  study.check();
  const Index rows = study.X.rows, pairs = checked_pair_count(given.classes);
  require_size(given.bounds, rows, "bounds");
  require_size(kernel.weights, rows, "weights");
  require(!kernel.is_stored ||
              (study.X.cols == rows && study.X.row_stride == rows && study.X.col_stride == 1 &&
               study.X.value_bytes == sizeof(double) && study.sets() == 1 && !study.standardises()),
          "a stored kernel matrix must be square, row-major and float64");
  SvmProblem problem = given;
  const bool is_linear = std::exchange(problem.linear_rows, nullptr);
  if (is_linear && problem.rule.max_iter < 0) problem.rule.max_iter = kLinearStepsPerRow * rows;

  const auto trials = [&](const Matrix& X, Indices splits, double* scores, Team& own_team) {
    const Buffer<double> computed(kernel.is_stored ? 0 : rows * rows);
    if (!kernel.is_stored) {
      Expression expression(rows, rows);
      expression.leaf(
          expression.compare(X, X, simd::Overlap::kProduct, kernel.is_distance, own_team), {});
      TiledGram(expression, own_team).fill_symmetric({computed.data(), size_t(rows * rows)});
    }
    const double* const matrix =
        kernel.is_stored ? static_cast<const double*>(X.values) : computed.data();
    std::optional<RowMoments> moments;
    if (kernel.is_over_variance) moments.emplace(X);
    own_team.run(std::ssize(splits), kScalarCost * rows * rows * splits.size(), [&](Index k) {
      simd::Formula formula = kernel.formula;
      if (kernel.is_over_columns) formula.scale /= X.cols;
      if (moments)
        formula.scale /= moments->variance(study.of_split(study.counts, splits[k]), kernel.weights);
      if (std::isnan(formula.scale)) return;
      unless_refused([&] {
        run_svm_trial(study, splits[k], problem, matrix, formula,
                      scores + study.test_starts[splits[k]] * pairs, own_team);
      });
    });
  };
  return run_trials(study, pairs, is_linear && !kernel.is_stored,
                    1.0 * sizeof(double) * rows * rows, trials, team);
}

}  // namespace pylinclf
