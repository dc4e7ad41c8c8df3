// A private override of the plan, by which tests and benchmarks take each route in turn.
//
// Every solver, and every optional device that only saves time, has a name. Where the plan decides
// on one, it asks is_chosen(). An override holds for the whole process.
#pragma once

#include <optional>
#include <string_view>

namespace pylinclf {

// Takes the named route wherever it applies, or nowhere.
void override_route(std::string_view name, bool is_taken);
// Lifts all overrides. Returns whether the plan has asked about each of them.
bool lift_overrides();

std::optional<bool> override_of(std::string_view name);

inline bool is_chosen(std::string_view name, bool by_cost = true) {
  return override_of(name).value_or(by_cost);
}

}  // namespace pylinclf
