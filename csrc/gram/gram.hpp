// The Gram seam: all that a kernel solver knows about its kernel matrix K.
//
// A Gram of your own needs only size(), diagonal() and the float64 block(). A team of several
// threads may call them from all its threads at once.
//
// The rule on threads:
//
//   - Call a Gram only from the thread that made its team's Control, or from a task of that team.
//     A call may itself run on all of the team's threads, and has finished when it returns.
//   - Several tasks may call a TiledGram at once, if their outputs do not overlap. The same holds
//     for its RowFillers, and for wrappers that do not change once built: SubsetGram,
//     KnownDiagonalGram, ClusteredGram and LinearGram. One-vs-one relies on this to train its pairs
//     side by side.
//   - A cached Gram takes one call at a time, since calls share its cache and scratch memory.
//     Each problem that runs concurrently gets its own, on top of the shared Gram.
//   - TiledGram::try_single_precision() must not overlap with any other call.
//   - An expression whose root has `calls_python` needs a team of one thread.
//
// TiledGram checks its arguments. The wrappers are for solvers, and trust theirs.
#pragma once

#include "../core/team.hpp"
#include "rounding.hpp"

namespace pylinclf {

// float32 kernel values take half the time. A solver that asks for them must allow for their error.
enum class Precision { kSingle, kDouble };

// About the rounding error of a float32 kernel value near 1.
inline constexpr double kNegligibleInSingle = 4 * kSingleRounding;

// How exact a product must be. A Gram may leave out kernel values that it can prove to be at most
// `negligible`.
struct Accuracy {
  Accuracy(Precision of_values, double largest_left_out)
      : precision(of_values), negligible(largest_left_out) {}
  // This much is covered by product_rounding().
  Accuracy(Precision of_values)
      : Accuracy(of_values, of_values == Precision::kSingle ? kNegligibleInSingle : 0) {}

  Precision precision;
  double negligible;
};

// Storing a value and reading it back takes about as long as this many multiply-adds.
inline constexpr double kCostWorthCaching = 100;
// The cost of a function that we cannot see into. It is high enough to have its values cached.
inline constexpr double kUnknownCost = 500;
// Packing a point for the SIMD loops takes about as long as this many of its kernel values.
inline constexpr double kPackingCost = 30;

// Where a block is written. A line is one contiguous array: a row of the block, or a column.
template <class T>
struct Lines {
  std::span<T* const> lines;
  bool are_columns = false;

  T& at(Index row, Index col) const { return are_columns ? lines[col][row] : lines[row][col]; }
};

// `count` lines, `stride` apart.
template <class T>
std::vector<T*> line_starts(T* first, Index count, Index stride) {
  std::vector<T*> starts(count);
  for (Index i = 0; i < count; ++i) starts[i] = first + i * stride;
  return starts;
}

// Writes the float32 K[rows, cols] into one line for each row, for the `cols` that were given to
// keep_columns(). It must not outlive its Gram.
using RowFiller = std::function<void(Indices rows, std::span<float* const> lines)>;

class Gram {
 public:
  virtual ~Gram() = default;

  // The number of rows. It throws unless the matrix is square, as a solver needs it to be.
  virtual Index size() const = 0;
  // K[i, i] for each row. Rows and columns must be the same points.
  virtual Vector diagonal(Indices rows) = 0;
  // out = K[rows, cols]
  virtual void block(Indices rows, Indices cols, Lines<double> out) = 0;

  // The rest only saves time.

  // Rough multiply-adds for one kernel value.
  virtual double cost() const { return kUnknownCost; }
  // The same for a product with so many rows and columns.
  virtual double product_cost(Index rows, Index cols) const { return cost() * rows * cols; }

  // Whether one row costs as little for each value as a block does, as when K is stored.
  virtual bool has_cheap_rows() const { return false; }

  // The cheapest precision that may be asked for.
  virtual Precision fastest_precision() const { return Precision::kDouble; }

  // These two bound the errors of float32 work, and apply only if that is the fastest precision. A
  // kernel value has the same error each time that it is computed. A product adds an error of at
  // most `product_rounding` times its size to each of its terms.
  virtual std::vector<RoundingBound> rounding_bounds(Indices /*rows*/) const { return {}; }
  virtual double product_rounding() const { return 0; }

  // A bound on the sum of the terms that a product leaves out of any one row.
  virtual double most_left_out(Indices /*cols*/, Values /*coef*/, double /*negligible*/) const {
    return 0;
  }
  // For each row, a number from zero for its region, such that most kernel values between regions
  // are negligible. It is empty if there are none.
  virtual std::vector<Index> regions(Indices /*rows*/) const { return {}; }

  // The float32 K[rows, cols], if that is the fastest precision.
  virtual void block(Indices rows, Indices cols, Lines<float> out);

  // sums += K[rows, cols] @ coef, without storing the block. `coef` is [cols][outputs] and `sums`
  // is [rows][outputs].
  virtual void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
                       std::span<double> sums);

  // sums += K[points, points] @ coef, in about half the time where K is symmetric. Its float32
  // form has no error bound.
  virtual void symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                                 std::span<double> sums) {
    product(points, points, coef, outputs, accuracy, sums);
  }

  // Packs `cols` once for many blocks. The result is empty if that would take more than `bytes`,
  // or if there are no float32 values.
  virtual RowFiller keep_columns(Indices /*cols*/, Index /*bytes*/) { return nullptr; }
};

// A Gram that passes every call on. Wrappers override what they change.
class GramWrapper : public Gram {
 public:
  explicit GramWrapper(Gram& inner) : inner_(inner) {}

  Index size() const override { return inner_.size(); }
  double cost() const override { return inner_.cost(); }
  double product_cost(Index rows, Index cols) const override {
    return inner_.product_cost(rows, cols);
  }
  bool has_cheap_rows() const override { return inner_.has_cheap_rows(); }
  Precision fastest_precision() const override { return inner_.fastest_precision(); }
  std::vector<RoundingBound> rounding_bounds(Indices rows) const override {
    return inner_.rounding_bounds(rows);
  }
  double product_rounding() const override { return inner_.product_rounding(); }
  double most_left_out(Indices cols, Values coef, double negligible) const override {
    return inner_.most_left_out(cols, coef, negligible);
  }
  std::vector<Index> regions(Indices rows) const override { return inner_.regions(rows); }
  Vector diagonal(Indices rows) override { return inner_.diagonal(rows); }
  void block(Indices rows, Indices cols, Lines<float> out) override {
    inner_.block(rows, cols, out);
  }
  void block(Indices rows, Indices cols, Lines<double> out) override {
    inner_.block(rows, cols, out);
  }
  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
               std::span<double> sums) override {
    inner_.product(rows, cols, coef, outputs, accuracy, sums);
  }
  void symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                         std::span<double> sums) override {
    inner_.symmetric_product(points, coef, outputs, accuracy, sums);
  }
  RowFiller keep_columns(Indices cols, Index bytes) override {
    return inner_.keep_columns(cols, bytes);
  }

 protected:
  Gram& inner_;
};

// Computes the diagonal once, for all the class pairs that ask for it.
class KnownDiagonalGram : public GramWrapper {
 public:
  explicit KnownDiagonalGram(Gram& whole)
      : GramWrapper(whole), diagonal_(whole.diagonal(index_range(0, whole.size()))) {}

  Vector diagonal(Indices rows) override { return gather(diagonal_, rows); }

 private:
  const Vector diagonal_;
};

// K[members, members], renumbered from zero: one class pair, or one fold.
class SubsetGram : public GramWrapper {
 public:
  SubsetGram(Gram& whole, Indices members) : GramWrapper(whole), members_(members) {}

  Index size() const override { return std::ssize(members_); }
  std::vector<RoundingBound> rounding_bounds(Indices rows) const override {
    return inner_.rounding_bounds(gather(members_, rows));
  }
  double most_left_out(Indices cols, Values coef, double negligible) const override {
    return inner_.most_left_out(gather(members_, cols), coef, negligible);
  }
  std::vector<Index> regions(Indices rows) const override {
    return inner_.regions(gather(members_, rows));
  }
  Vector diagonal(Indices rows) override { return inner_.diagonal(gather(members_, rows)); }
  void block(Indices rows, Indices cols, Lines<float> out) override {
    inner_.block(gather(members_, rows), gather(members_, cols), out);
  }
  void block(Indices rows, Indices cols, Lines<double> out) override {
    inner_.block(gather(members_, rows), gather(members_, cols), out);
  }
  void product(Indices rows, Indices cols, Values coef, Index outputs, Accuracy accuracy,
               std::span<double> sums) override {
    inner_.product(gather(members_, rows), gather(members_, cols), coef, outputs, accuracy, sums);
  }
  void symmetric_product(Indices points, Values coef, Index outputs, Accuracy accuracy,
                         std::span<double> sums) override {
    inner_.symmetric_product(gather(members_, points), coef, outputs, accuracy, sums);
  }
  RowFiller keep_columns(Indices cols, Index bytes) override {
    const RowFiller fill = inner_.keep_columns(gather(members_, cols), bytes);
    if (!fill) return fill;
    return [fill, this](Indices rows, auto lines) { fill(gather(members_, rows), lines); };
  }

 private:
  Indices members_;
};

}  // namespace pylinclf
