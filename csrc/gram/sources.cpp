#include "sources.hpp"

#include <cmath>

#include "../simd/dispatch.hpp"
#include "gram.hpp"

namespace pylinclf {
namespace {

// Tiles of a few megabytes hide the cost of a call to Python, and still answer Ctrl-C soon.
constexpr Index kPythonTileRows = 960, kPythonTileColumns = 608, kPythonDiagonalStep = 32;

class Source : public Node {
 public:
  // The diagonal is cut from blocks of `diagonal_step` rows, to spread the cost of a call.
  Source(BlockFunction function, NodeTraits needs, Index diagonal_step)
      : function_(std::move(function)), diagonal_step_(diagonal_step) {
    traits = needs;
    traits.sees_only_rows = false;
  }

  void evaluate(const TileRequest<double>& request, simd::Tile<double> out) const override {
    for (Index i = 0; i < out.rows; ++i) {
      double* row = out.values + i * out.width;
      std::fill(row + request.cols.size(), row + out.width, 0);
    }
    request.is_diagonal ? fill_diagonal(request.cols, out.values)
                        : function_(request.rows, request.cols, out.values, out.width);
    require_in_range(std::isfinite(simd::max_magnitude(Values(out.values, out.rows * out.width))),
                     "the kernel returned NaN or infinity, as on overflow");
  }

  void evaluate(const TileRequest<float>&, simd::Tile<float>) const override {
    throw std::logic_error("outside kernels are evaluated in float64 only");
  }

 private:
  void fill_diagonal(Indices points, double* out) const {
    Vector square(diagonal_step_ * diagonal_step_);
    for (Index first = 0; first < std::ssize(points); first += diagonal_step_) {
      const Indices group = slice(points, first, diagonal_step_);
      function_(group, group, square.data(), diagonal_step_);
      for (Index i = 0; i < std::ssize(group); ++i)
        out[first + i] = square[i * (diagonal_step_ + 1)];
    }
  }

  const BlockFunction function_;
  const Index diagonal_step_;
};

template <class T>
void copy_block(const Matrix& matrix, Indices rows, Indices cols, double* out, Index stride) {
  const auto copy = [=, values = static_cast<const T*>(matrix.values)](Index i, Index j) {
    out[i * stride + j] = values[rows[i] * matrix.row_stride + cols[j] * matrix.col_stride];
  };
  if (matrix.col_stride <= matrix.row_stride) {
    for (Index i = 0; i < std::ssize(rows); ++i) {
      for (Index j = 0; j < std::ssize(cols); ++j) copy(i, j);
    }
  } else {
    for (Index j = 0; j < std::ssize(cols); ++j) {
      for (Index i = 0; i < std::ssize(rows); ++i) copy(i, j);
    }
  }
}

Vector dense_rows(const Matrix& matrix, Indices rows) {
  Vector dense(std::ssize(rows) * matrix.cols);
  for (Index i = 0; i < std::ssize(rows); ++i) load_dense(matrix, rows[i], &dense[i * matrix.cols]);
  return dense;
}

}  // namespace

std::unique_ptr<Node> make_stored_source(const Matrix& values, bool is_symmetric) {
  require(!values.sparse, "a precomputed kernel matrix must be dense");
  return std::make_unique<Source>(std::bind_front(values.value_bytes == 1   ? copy_block<uint8_t>
                                                  : values.value_bytes == 4 ? copy_block<float>
                                                                            : copy_block<double>,
                                                  values),
                                  NodeTraits{.cost = kGatherCost,
                                             .tile_rows = kTaskRows,
                                             .is_stored = true,
                                             .is_symmetric = is_symmetric},
                                  1);
}

std::unique_ptr<Node> make_python_source(BlockFunction function) {
  return std::make_unique<Source>(std::move(function),
                                  NodeTraits{.cost = kUnknownCost,
                                             .tile_rows = kPythonTileRows,
                                             .tile_cols = kPythonTileColumns,
                                             .calls_python = true,
                                             .is_symmetric = false},
                                  kPythonDiagonalStep);
}

std::unique_ptr<Node> make_compiled_source(CompiledKernel kernel, const Matrix& left,
                                           const Matrix& right, Vector params) {
  require(kernel != nullptr, "the compiled kernel is a null pointer");
  require(left.cols == right.cols, "the two sets of rows have different numbers of features");
  const auto function = [=](Indices rows, Indices cols, double* out, Index stride) {
    const Vector x = dense_rows(left, rows), z = dense_rows(right, cols);
    Vector block(rows.size() * cols.size(), kNaN);
    const int status = kernel(x.data(), rows.size(), z.data(), cols.size(), left.cols,
                              params.data(), params.size(), block.data());
    if (status != 0) {
      throw std::invalid_argument("the compiled kernel failed with status " +
                                  std::to_string(status));
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      std::copy_n(&block[i * cols.size()], cols.size(), out + i * stride);
    }
  };
  return std::make_unique<Source>(
      function, NodeTraits{.cost = kUnknownCost, .tile_rows = kTaskRows, .is_symmetric = false}, 1);
}

}  // namespace pylinclf
