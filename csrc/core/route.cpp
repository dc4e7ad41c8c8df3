#include "route.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <string>

namespace pylinclf {
namespace {

struct Override {
  bool is_taken, was_asked = false;
};

std::atomic<bool> has_overrides = false;  // so that a usual fit takes no lock
std::mutex overrides_mutex;
std::map<std::string, Override, std::less<>> overrides;

}  // namespace

void override_route(std::string_view name, bool is_taken) {
  const std::lock_guard lock(overrides_mutex);
  overrides[std::string(name)] = {is_taken};
  has_overrides = true;
}

bool lift_overrides() {
  const std::lock_guard lock(overrides_mutex);
  const bool were_asked =
      std::ranges::all_of(overrides, [](const auto& each) { return each.second.was_asked; });
  overrides.clear();
  has_overrides = false;
  return were_asked;
}

std::optional<bool> override_of(std::string_view name) {
  if (!has_overrides) return {};
  const std::lock_guard lock(overrides_mutex);
  const auto found = overrides.find(name);
  if (found == overrides.end()) return {};
  found->second.was_asked = true;
  return found->second.is_taken;
}

}  // namespace pylinclf
