// The Gram of an expression. Each call packs its columns into strips, and the team then runs the
// rows past them, tile by tile.
#pragma once

#include <tuple>

#include "gram/expression.hpp"
#include "gram/gram.hpp"

namespace pylinclf {

class TiledGram : public Gram {
 public:
  TiledGram(const Expression& expression, Team& team);

  // Packs all rows in float32, and keeps the copy if the kernel suits that precision. Rows and
  // columns must be the same points.
  void try_single_precision();

  double cost() const override { return root_.traits.cost; }
  Precision fastest_precision() const override;
  Vector diagonal(Indices rows) override;
  void block(Indices rows, Indices cols, Lines<float> out) override { fill(rows, cols, out); }
  void block(Indices rows, Indices cols, Lines<double> out) override { fill(rows, cols, out); }
  void product(Indices rows, Indices cols, Values coef, Index outputs, Precision precision,
               std::span<double> sums) override;

 private:
  template <class T>
  struct TaskScratch {
    std::vector<PackedRows<T>> rows;  // one per comparison
    std::vector<Buffer<T>> spare_tiles;
    Buffer<T> tile;
  };

  template <class T>
  struct Pools {
    Pool<TaskScratch<T>> tasks;
    Pool<std::vector<Strip<T>>> strips;  // [strip][comparison]
  };

  template <class T>
  void fill(Indices rows, Indices cols, Lines<T> out);
  template <class T>
  void multiply(Indices rows, Indices cols, Values coef, Index outputs, std::span<double> sums);
  template <class T, class Consumer>
  void for_each_tile(Indices rows, Indices cols, Consumer consume);
  template <class T>
  void pack(TaskScratch<T>& scratch, const Matrix Comparison::* side, Indices points) const;
  Index strips_per_batch(Index rows, Index value_bytes) const;

  const Expression& expression_;
  const Node& root_;
  Team& team_;
  const Index strip_width_;
  std::vector<std::vector<PackedRows<float>>> single_rows_;  // [comparison][shelf]
  std::tuple<Pools<float>, Pools<double>> pools_;
};

// Fills a square matrix from its upper triangle, so that it is exactly symmetric.
void fill_symmetric(Gram& gram, Index size, double* out, Team& team);

}  // namespace pylinclf
