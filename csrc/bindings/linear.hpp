#pragma once

#include "bindings/common.hpp"
#include "solvers/linear/design.hpp"

namespace pylinclf::bindings {

// A Design, and the arrays that it points into.
struct OwnedDesign {
  OwnedDesign(const OwnedMatrix& rows, const Doubles& centre_array)
      : matrix(rows),
        centre(centre_array),
        design(rows.view, finite_view(centre, "the centre", {kAnySize})) {}

  const OwnedMatrix matrix;
  const Doubles centre;
  const Design design;
};

// Python holds a model as [outputs][features + 1], with the intercepts last.
inline Shape table_shape(ModelShape shape) { return {shape.outputs, shape.features + 1}; }

inline void table_to_model(ModelShape shape, Values table, std::span<double> model) {
  for (Index feature = 0; feature <= shape.features; ++feature) {
    for (Index o = 0; o < shape.outputs; ++o) {
      model[shape.index(feature, o)] = table[o * (shape.features + 1) + feature];
    }
  }
}

inline void model_to_table(ModelShape shape, Values model, std::span<double> table) {
  for (Index feature = 0; feature <= shape.features; ++feature) {
    for (Index o = 0; o < shape.outputs; ++o) {
      table[o * (shape.features + 1) + feature] = model[shape.index(feature, o)];
    }
  }
}

}  // namespace pylinclf::bindings
