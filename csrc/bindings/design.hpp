#pragma once

#include "../design/design.hpp"
#include "common.hpp"

namespace pylinclf::bindings {

// A Design, and the arrays that it points into.
struct OwnedDesign {
  OwnedDesign(const OwnedMatrix& rows, const Doubles& centre_array)
      : matrix(rows),
        centre(centre_array),
        design(rows.view, view(centre, "the centre", {kAnySize})) {}

  const OwnedMatrix matrix;
  const Doubles centre;
  const Design design;
};

}  // namespace pylinclf::bindings
