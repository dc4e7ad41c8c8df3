// A feasible point of a BoxQp, near the one that the caller suggests.
#pragma once

#include "../../core/control.hpp"
#include "box_qp.hpp"

namespace pylinclf {

// Scales each group to its sum, unless that is zero, and clips it to the box. What the sum is then
// off by is taken from variables, or given to them, spread over the group.
void make_feasible(BoxQp& qp, Control& control);

}  // namespace pylinclf
