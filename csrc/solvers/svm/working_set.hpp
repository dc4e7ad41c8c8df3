// The inner level of the SVM solver: SMO on a few variables of a BoxQp, with their square block of
// K in memory.
//
// Each pair step takes the riser with the highest gradient and the faller that improves the
// objective most with it, and solves for those two exactly. This is the second-order working set
// selection of Fan, Chen and Lin (2005). Two groups take turns.
#pragma once

#include "../../core/buffer.hpp"
#include "../../gram/gram.hpp"
#include "../../simd/ops.hpp"
#include "box_qp.hpp"

namespace pylinclf {

template <class T>
class WorkingSet {
 public:
  struct Effort {
    Index steps = 0;
    Index extra_work = 0;  // of Newton steps, counted in pair steps
  };

  // Fetches K[members, members], unless it is the block already held.
  void load_block(Gram& gram, Indices members);
  void forget_block() {
    members_.clear();
    steps_since_newton_ = 0;
  }
  double largest_value() const;

  // Improves the members of `whole` until their violation is at most `target`. It leaves the
  // gradient of `whole` as it was.
  Effort optimise(BoxQp& whole, double target, Index max_steps, Team& team);

  // sums += K[members, members] @ coef
  void add_block_product(Values coef, std::span<double> sums);

 private:
  const T* kernel_row(Index i) const { return &block_[i * stride_]; }
  void load_variables(const BoxQp& whole);
  void refresh_masks(Index i);
  simd::PairSearch<T> search_in(int group, Index begin, Index end);
  Index take_newton_steps(Index budget, Team& team);

  std::vector<Index> members_;
  Index steps_since_newton_ = 0;
  Index width_ = 0;
  Index stride_ = 0;
  Buffer<T> block_, gradient_, diagonal_;
  Buffer<T> rise_mask_, fall_mask_;  // [group][member]: they rule out the other group too
  T min_curvature_ = 0;
  BoxQp qp_;
};

}  // namespace pylinclf
