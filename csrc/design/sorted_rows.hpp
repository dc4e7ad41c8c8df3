// Sorting the entries of sparse rows by column, which text vectorisers leave undone.
#pragma once

#include "../core/matrix.hpp"
#include "../core/team.hpp"

namespace pylinclf {

// Copies a sparse matrix's entries, each row's in column order. Equal columns keep their order.
// T is the matrix's own type of value.
template <class T>
void copy_sorted_rows(const Matrix& matrix, std::span<T> values, std::span<Column> columns,
                      Team& team);

}  // namespace pylinclf
