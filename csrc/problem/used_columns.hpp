// A sparse X without its empty columns, whose coefficients are zero. Hashed features leave most
// columns empty.
#pragma once

#include "../core/matrix.hpp"

namespace pylinclf {

class UsedColumns {
 public:
  // It drops none unless that is most of them. X's values are shared, and not copied.
  explicit UsedColumns(const Matrix& X, bool may_drop = true);
  UsedColumns(const UsedColumns&) = delete;

  const Matrix& rows() const { return rows_; }
  // The columns that are left, or none if that is all of them.
  const std::vector<Index>& columns() const { return columns_; }
  std::span<const Column> indices() const { return indices_; }

  // Copies coefficient tables for X into those for the columns that are left.
  void reduce(Values tables, std::span<double> reduced) const;

 private:
  const Index features_;
  Matrix rows_;
  std::vector<Index> columns_;
  std::vector<Column> starts_, indices_;
};

}  // namespace pylinclf
