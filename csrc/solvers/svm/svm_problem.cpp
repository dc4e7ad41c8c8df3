#include "svm_problem.hpp"

#include "../../gram/clustered_gram.hpp"
#include "../../simd/finite.hpp"
#include "linear_gram.hpp"

namespace pylinclf {
namespace {

void check_settings(const SvmSettings& settings, Index rows) {
  require_size(settings.bounds, rows, "bounds");
  require(std::ranges::all_of(settings.bounds, [](double bound) { return bound >= 0; }),
          "bounds must not be negative");
  require_finite(settings.scales, std::ssize(settings.scales), "scales");
  require(!settings.scales.empty() && std::ranges::min(settings.scales) > 0,
          "scales must be positive");
  require(settings.rule.tol > 0 && settings.cache_bytes >= 0,
          "tol and the cache size must be positive");
  require(!settings.linear_rows || settings.linear_rows->rows == rows,
          "the rows do not match the kernel matrix");
}

void check_solution(SvmSolution solution, Index steps, Index pairs, Index start_size) {
  require_size(solution.coef, steps * start_size, "coef");
  require_finite(solution.coef.first(start_size), start_size, "start");
  require_size(solution.intercepts, steps * pairs, "intercepts");
  require_size(solution.squared_norms, steps * pairs, "squared_norms");
  require_size(solution.reports, steps * pairs, "reports");
}

}  // namespace

void train_on_fastest_gram(TiledGram& gram, const SvmSettings& settings, Values targets,
                           SvmSolution solution, Index pairs, Index coefs_per_row, Team& team,
                           const std::function<void(Gram&, const DistinctRows&)>& train) {
  check_settings(settings, gram.size());
  check_solution(solution, std::ssize(settings.scales), pairs, gram.size() * coefs_per_row);
  team.control().expect_subproblems(pairs * settings.scales.size());
  const DistinctRows distinct(gram.expression(), settings.bounds, targets, team);
  const auto with_diagonal = [&](Gram& chosen) {
    KnownDiagonalGram shared(chosen);
    team.control().poll();
    train(shared, distinct);
  };
  // X (X' coef) passes through a whole weight vector, which hashed features make too long.
  const Matrix* rows = settings.linear_rows;
  if (rows && rows->cols <= stored_entries(*rows)) {
    const Design design(*rows, {});
    LinearGram linear(gram, design, team);
    return with_diagonal(linear);
  }
  gram.try_single_precision();
  ClusteredGram clustered(gram, kNegligibleInSingle, team);
  with_diagonal(clustered);
}

}  // namespace pylinclf
