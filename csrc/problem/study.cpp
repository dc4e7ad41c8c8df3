#include "study.hpp"

#include <map>

#include "../simd/finite.hpp"

namespace pylinclf {

void Study::check() const {
  require(sets() > 0 && splits() > 0, "a study needs a set of columns and a split");
  require_indices(set_starts, X.cols + 1, "set_starts");
  require_indices(test_starts, std::ssize(tests) + 1, "test_starts");
  require(std::ranges::is_sorted(set_starts) && std::ranges::is_sorted(test_starts),
          "starts must not fall");
  require(!X.sparse || (sets() == 1 && set_starts[1] - set_starts[0] == X.cols),
          "sets of columns need dense rows");
  require_indices(tests, X.rows, "tests");
  const Index cells = splits() * X.rows;
  labels.empty() ? require_size(values, cells, "values") : require_size(labels, cells, "labels");
  require_costs(counts, cells);
  require_costs(factors, cells);
}

SharedColumns::SharedColumns(const Study& study, Index set, Index split, bool may_centre)
    : rows_(study.X) {
  const Index first = study.set_starts[set], cols = study.set_starts[set + 1] - first;
  rows_.cols = cols;
  rows_.values =
      static_cast<const char*>(rows_.values) + first * rows_.col_stride * rows_.value_bytes;
  const bool is_centred = study.subtracts_mean || (may_centre && !rows_.sparse);
  if (!is_centred && !study.standardises() && study.sets() == 1) return;

  values_.resize(rows_.rows * cols);
  for (Index row = 0; row < rows_.rows; ++row) load_dense(rows_, row, &values_[row * cols]);
  rows_ = dense_matrix(values_, cols);
  if (!is_centred && !study.standardises()) return;

  const Values counts = study.of_split(study.counts, split);
  const double total = total_size(counts);
  Vector means(cols), factors(cols, 1), squares(cols);
  for (Index row = 0; row < rows_.rows; ++row)
    simd::add_scaled(counts[row], Values(values_).subspan(row * cols, cols), means);
  for (double& mean : means) mean /= total;
  for (Index row = 0; row < rows_.rows && study.divides_by_deviation; ++row) {
    for (Index j = 0; j < cols && counts[row] > 0; ++j)
      squares[j] += counts[row] * std::pow(values_[row * cols + j] - means[j], 2);
  }
  // As in StandardScaler, a column that varies only by the rounding of its mean is left unscaled.
  for (Index j = 0; j < cols; ++j) {
    const double deviation = std::sqrt(squares[j] / total);
    if (deviation > total * kEpsilon * std::abs(means[j])) factors[j] = 1 / deviation;
    means[j] *= is_centred;
  }
  for (Index row = 0; row < rows_.rows; ++row) {
    double* const x = &values_[row * cols];
    for (Index j = 0; j < cols; ++j) x[j] = (x[j] - means[j]) * factors[j];
  }
}

std::vector<std::vector<Index>> splits_that_share(const Study& study) {
  if (!study.standardises()) return {index_range(0, study.splits())};
  std::map<Values, Index,
           decltype([](Values a, Values b) { return std::ranges::lexicographical_compare(a, b); })>
      numbers;
  std::vector<std::vector<Index>> groups;
  for (Index split = 0; split < study.splits(); ++split) {
    const auto [place, is_new] =
        numbers.emplace(study.of_split(study.counts, split), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(split);
  }
  return groups;
}

}  // namespace pylinclf
