// Integer labels as classes, by counting.
#pragma once

#include "../core/common.hpp"

namespace pylinclf {

// Returns the distinct labels in order, and sets each row's position among them. It returns none if
// they span so wide a range that sorting would be faster.
std::vector<Index> encode_labels(Indices labels, std::span<Index> codes);

}  // namespace pylinclf
