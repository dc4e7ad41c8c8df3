#include "linear_machines.hpp"

#include "../problem/centring.hpp"
#include "../problem/target_units.hpp"
#include "../problem/used_columns.hpp"
#include "../solvers/linear/linear_smo.hpp"
#include "linear_fit.hpp"
#include "linear_route.hpp"
#include "nu_search.hpp"

namespace pylinclf {
namespace {

// A relative duality gap of this share of SMO's `tol` leaves SMO few steps to take. At the usual
// `tol`, it is the linear estimators' usual gap. The many fits of a search for nu get a wider one.
constexpr double kGapPerTol = 1e-5, kSearchGapPerTol = 1e-4, kSmallestGap = 1e-10;
// The machine's own SMO needs no search for nu, trains many pairs side by side, and goes on from
// earlier duals. Where it can use any of that, it goes first up to this size.
constexpr Index kRowsForSmo = 2000, kRowsPerFeature = 16;
// A margin this far under the rows' length is none. SMO confirms that, by a rule ten times as wide.
constexpr double kNoMargin = 1e-7;

Index class_of(const SvmProblem& problem, Index row) {
  return problem.machine == Machine::kClassifier ? problem.labels[row] : 0;
}

// The rows that have a bound, class by class.
std::vector<std::vector<Index>> members_by_class(const SvmProblem& problem) {
  std::vector<std::vector<Index>> members(problem.classes);
  for (Index row = 0; row < std::ssize(problem.bounds); ++row) {
    if (problem.bounds[row] > 0) members[class_of(problem, row)].push_back(row);
  }
  return members;
}

// One pair, or a whole machine of another kind, at one scale of its bounds.
class LinearPair {
 public:
  LinearPair(const SvmProblem& machine, double scale, Index first, Indices of_first,
             Indices of_second)
      : machine_(machine), X_(*machine.linear_rows) {
    std::ranges::merge(of_first, of_second, std::back_inserter(rows_));
    live_ = std::ssize(rows_);
    if (machine.classes > 2) {
      copy_rows();
    } else {
      rows_ = index_range(0, X_.rows);
    }
    for (const Index row : rows_) {
      labels_.push_back(class_of(machine, row) == first);
      bounds_.push_back(scale * machine.bounds[row]);
    }
    if (is_tube()) {
      const Vector targets = gather(machine.real.values, of_first);
      spread_ = TargetUnits::of(targets, true).spread;
      ends_ = std::ranges::minmax(targets);
    } else if (machine.nu) {
      find_length();
    }
  }

  Indices rows() const { return rows_; }

  // It sees the rows and the costs as the linear fit() would.
  Index trial_steps(Team& team) const {
    const UsedColumns used(X_);
    const Vector centre = find_centre(used.rows(), bounds_);
    const Design design(used.rows(), centre);
    SharedRows shared(design, team);
    LinearProblem problem = posed();
    problem.has_intercept = true;  // SMO takes one class too
    const std::vector<Offer> route = linear_route(problem, shared, cost_unit_ / spread_);
    const auto smo = std::ranges::find(route, &kLinearSmo, &Offer::solver);
    const bool has_edge =
        machine_.nu || machine_.classes > 2 || machine_.steps() > 1 || !machine_.start.empty();
    const bool is_small = live_ <= std::max(kRowsForSmo, X_.sparse ? 0 : kRowsPerFeature * X_.cols);
    const bool is_overridden = route[0].is_asked_for || smo->cost == kInfinity;
    if (smo != route.begin() && (is_overridden || !has_edge || !is_small)) return 0;
    return smo->is_asked_for ? std::numeric_limits<Index>::max()
                             : smo_trial_steps(design, (is_tube() ? 2 : 1) * live_);
  }

  LinearFit solve(bool has_smo_failed, Team& team) const {
    LinearProblem problem = posed();
    if (has_smo_failed) problem.barred = kLinearSmo.name;
    if (!machine_.nu) return solve(problem, team);
    problem.rule.tol = std::max(kSearchGapPerTol * machine_.rule.tol, kSmallestGap);
    const auto fit_at = [&](double factor, Values start) {
      problem.start = start;
      if (!is_tube()) return solve_scaled(problem, factor * cost_unit_, team);
      problem.rows.real.epsilon = factor * spread_ / 4;
      return solve(problem, team);
    };
    return search_for_nu(fit_at, *machine_.nu * total_size(bounds_),
                         machine_.rule.tol / std::max(spread_, 1.0) / 10);
  }

 private:
  bool is_tube() const { return machine_.machine == Machine::kRegressor; }

  LinearProblem posed() const {
    return {
        .loss = is_tube() ? LossKind::kTube : LossKind::kHinge,
        .rows = {labels_, 2, bounds_, is_tube() ? machine_.real : RealTargets{}},
        .penalty = {0, 1},
        .has_intercept = machine_.machine != Machine::kOneClass,
        .rule = {std::max(kGapPerTol * machine_.rule.tol, kSmallestGap), machine_.rule.max_iter},
        .wants_slopes = true};
  }

  LinearFit solve(const LinearProblem& problem, Team& team) const {
    Vector table(X_.cols + 1);
    // A tube that holds every target has an objective of zero, where no relative gap can close.
    if (is_tube() && ends_.max - ends_.min <= 2 * problem.rows.real.epsilon) {
      table.back() = std::midpoint(ends_.min, ends_.max);
      return {Vector(X_.rows), std::move(table), {.duality_gap = 0}};
    }
    LinearModel model = fit(X_, problem, team);
    for (double& slope : model.slopes) slope = -slope;
    for (Index k = 0; k + 1 < std::ssize(model.tables); ++k)
      table[model.columns.empty() ? k : model.columns[k]] = model.tables[k];
    table.back() = model.tables.back();
    return {std::move(model.slopes), std::move(table), std::move(model.reports[0])};
  }

  // With the bounds times `scale`. The duals and their gap are then restated for the bounds.
  LinearFit solve_scaled(LinearProblem problem, double scale, Team& team) const {
    Vector costs = bounds_;
    for (double& cost : costs) cost *= scale;
    problem.rows.costs = costs;
    LinearFit found = solve(problem, team);
    const Values w = Values(found.table).first(X_.cols);
    if (!(std::sqrt(simd::dot(w, w)) > kNoMargin * length_ * total_size(found.coef)))
      found.report.reason = StopReason::kUnbounded;
    for (double& beta : found.coef) beta /= scale;
    found.report.duality_gap /= scale * scale;
    return found;
  }

  void find_length() {
    double squares = 0;
    for (Index row = 0; row < X_.rows; ++row) {
      if (bounds_[row] > 0) for_each_entry(X_, row, [&](Index, double x) { squares += x * x; });
    }
    length_ = squares > 0 ? std::sqrt(squares / live_) : 1;
    cost_unit_ =
        1 / length_ / length_ / std::sqrt(total_size(bounds_) * simd::max_magnitude(bounds_));
  }

  void copy_rows() {
    Index entries = 0;
    for (const Index row : rows_) entries += entries_in_row(X_, row);
    require(!X_.sparse || entries <= std::numeric_limits<Column>::max(),
            "a pair of classes can have at most 2^31 - 1 stored entries");
    values_.reserve(entries);
    for (const Index row : rows_) {
      for_each_entry(X_, row, [&](Index col, double x) {
        values_.push_back(x);
        if (X_.sparse) columns_.push_back(col);
      });
      starts_.push_back(columns_.size());
    }
    X_ = X_.sparse ? csr_matrix<double, Column>(values_, columns_, starts_, X_.cols)
                   : dense_matrix(values_, X_.cols);
  }

  const SvmProblem& machine_;
  Matrix X_;
  std::vector<Index> rows_, labels_;
  Index live_;
  Vector bounds_, values_;
  std::vector<Column> columns_, starts_{0};
  double spread_ = 1;                          // of a tube's targets
  std::ranges::minmax_result<double> ends_{};  // likewise
  double length_ = 1, cost_unit_ = 1;  // for nu: a typical row's, and the scale to search from
};

}  // namespace

bool suits_linear_solvers(const SvmProblem& problem) {
  constexpr double kFewWeights = 1 << 22, kWeightsPerEntry = 100;
  const Matrix& X = *problem.linear_rows;
  const double largest = simd::max_magnitude(problem.bounds) * std::ranges::max(problem.scales);
  return X.rows > 1 && largest > 0 && largest < kInfinity &&
         1.0 * pair_count(problem.classes) * X.cols <=
             kFewWeights + kWeightsPerEntry * problem.classes * stored_entries(X);
}

Index trial_steps(const SvmProblem& problem, Team& team) {
  auto members = members_by_class(problem);
  std::ranges::stable_sort(members, std::greater{}, [](const auto& rows) { return rows.size(); });
  const Index first = class_of(problem, members[0][0]);
  return LinearPair(problem, problem.scales.back(), first, members[0], members[1])
      .trial_steps(team);
}

std::vector<Vector> solve_open_pairs(const SvmProblem& problem, Index step, SvmModel& model,
                                     Team& team) {
  // Each linear fit counts its own subproblems, which must not pass for the machine's progress.
  Control control(std::max(team.control().seconds_left(), 0.0),
                  [&](double) { team.control().poll(); });
  Team own_team(team.size(), control);
  const auto members = members_by_class(problem);
  const Index classes = problem.classes, rows = std::ssize(problem.bounds);
  std::vector<Vector> tables(pair_count(classes));
  for (Index first = 0, pair = 0; first < classes; ++first) {
    for (Index second = first + 1; second < classes; ++second, ++pair) {
      const Index slot = step * pair_count(classes) + pair;
      Report& report = model.reports[slot];
      if (!is_open(report) || members[first].empty() || (pair > 0 && control.out_of_time()) ||
          (members[second].empty() && problem.machine == Machine::kClassifier))
        continue;
      team.control().poll();
      const LinearPair part(problem, problem.scales[step], first, members[first], members[second]);
      const bool has_had_trial = !report.route.empty();
      LinearFit found = part.solve(has_had_trial, own_team);
      if (!has_had_trial) team.control().advance(1);
      for (Index k = 0; const Index row : part.rows()) {
        const Index column = class_of(problem, row) == first ? second - 1 : first;
        model.coef[(step * rows + row) * (classes - 1) + column] = found.coef[k++];
      }
      found.report.route = merged(std::array{report, found.report}).route;
      report = std::move(found.report);
      model.intercepts[slot] = found.table.back();
      // The w of one class is in other units than the machine's.
      if (!model.weights.empty() && problem.machine != Machine::kOneClass)
        tables[pair] = std::move(found.table);
    }
  }
  return tables;
}

void set_weights(const SvmProblem& problem, Index step, SvmModel& model, Control& control) {
  const Matrix& X = *problem.linear_rows;
  const Index classes = problem.classes;
  for (Index row = 0; row < X.rows && !model.weights.empty(); ++row) {
    control.poll_at_step(row);
    for (Index column = 0; column < classes - 1; ++column) {
      const double beta = model.coef[(step * X.rows + row) * (classes - 1) + column];
      if (beta == 0) continue;
      const Index pair = pair_of(class_of(problem, row), column, classes);
      double* const w = &model.weights[(step * pair_count(classes) + pair) * X.cols];
      for_each_entry(X, row, [=](Index col, double x) { w[col] += beta * x; });
    }
  }
}

}  // namespace pylinclf
