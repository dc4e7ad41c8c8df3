// A Gram whose products leave out the pairs of clusters that are too far apart to matter. If the
// points have no such clusters, it only passes calls on.
#pragma once

#include "clusters.hpp"
#include "tiled_gram.hpp"

namespace pylinclf {

// Kernel values so small that, times coefficients of this total size, they are lost in the rounding
// of every intercept.
inline double lost_beside(Values intercepts, double total) {
  double least = kInfinity;
  for (const double intercept : intercepts) least = std::min(least, std::abs(intercept));
  return std::min(kDoubleRounding * least / total, kDoubleRounding);
}

class ClusteredGram : public GramWrapper {
 public:
  // `negligible` is the largest that its products will be given.
  ClusteredGram(TiledGram& tiles, double negligible, Team& team)
      : ClusteredGram(tiles, Clusters::find(tiles.expression(), negligible, team), team) {}
  ClusteredGram(TiledGram& tiles, std::optional<Clusters> clusters, Team& team)
      : GramWrapper(tiles), tiles_(tiles), team_(team), clusters_(std::move(clusters)) {}

  bool skips_values() const { return clusters_.has_value(); }
  // Only a decaying kernel has clusters, and the size of its values is 1.
  double product_rounding() const override {
    return inner_.product_rounding() + skips_values() * kNegligibleInSingle;
  }
  double most_left_out(Indices cols, Values coef, double negligible) const override;
  std::vector<Index> regions(Indices rows) const override;
  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
               std::span<double> sums) override;
  void symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                         std::span<double> sums) override;

 private:
  TiledGram& tiles_;
  Team& team_;
  const std::optional<Clusters> clusters_;
};

// sums += K[:, cols] @ coef in float64, for coefficients that come from outside the library. If
// there are `intercepts` to be added later, it leaves out what would be lost beside them.
void expand(TiledGram& gram, Indices cols, Values coef, Index outputs, Values intercepts,
            std::span<double> sums, Team& team);

}  // namespace pylinclf
