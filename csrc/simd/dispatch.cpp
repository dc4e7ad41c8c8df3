#include "dispatch.hpp"

#include <cstdlib>

namespace pylinclf::simd {

extern const Ops baseline_ops;
#ifdef __x86_64__
extern const Ops avx2_ops;
extern const Ops avx512_ops;
#endif

std::vector<const Ops*> supported_ops() {
  std::vector<const Ops*> supported;
#ifdef __x86_64__
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    supported.push_back(&avx512_ops);
  }
  if (has_avx2) supported.push_back(&avx2_ops);
#endif
  supported.push_back(&baseline_ops);
  return supported;
}

namespace {

const Ops& choose_ops() {
  const std::vector<const Ops*> supported = supported_ops();
  const char* variable = std::getenv("PYLINCLF_ISA");
  const std::string wanted = variable ? variable : "";
  std::string names;
  for (const Ops* candidate : supported) {
    if (wanted.empty() || wanted == candidate->name) return *candidate;
    names += std::string(names.empty() ? "" : ", ") + candidate->name;
  }
  throw std::invalid_argument("PYLINCLF_ISA is '" + wanted + "', but this CPU runs only " + names);
}

}  // namespace

const Ops& ops() {
  static const Ops& chosen = choose_ops();
  return chosen;
}

Formula make_formula(const std::string& profile, double scale, double offset, int degree) {
  require(degree >= 0, "the degree must not be negative");
  std::string names;
  for (int number = 0; number < ops().profile_count; ++number) {
    if (profile == ops().profile_names[number]) return {number, scale, offset, degree};
    names += std::string(names.empty() ? "" : ", ") + ops().profile_names[number];
  }
  throw std::invalid_argument("there is no profile '" + profile + "', only " + names);
}

}  // namespace pylinclf::simd
