#include "dispatch.hpp"

#include <cstdlib>

namespace pylinclf::simd {

extern const Ops baseline_ops;
#ifdef __x86_64__
extern const Ops avx2_ops;
extern const Ops avx512_ops;

namespace {

// The CPU is asked directly. __builtin_cpu_supports needs a part of the compiler's run-time
// library that a Windows DLL may lack, or leave uninitialised.
struct CpuidLeaf {
  uint32_t eax, ebx, ecx, edx;
};

CpuidLeaf cpuid(uint32_t number) {
  CpuidLeaf leaf;
  __asm__("cpuid"
          : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
          : "a"(number), "c"(0));
  return leaf;
}

// The sets of registers that the operating system saves when it switches threads.
uint32_t saved_registers() {
  uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

std::vector<const Ops*> wide_ops() {
  const auto has = [](uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; };
  const uint32_t fma = 1 << 12, xgetbv = 1 << 27, avx = 1 << 28;
  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, fma | xgetbv | avx)) return {};
  const uint32_t avx2 = 1 << 5, avx512_f_dq_vl = 1 << 16 | 1 << 17 | 1u << 31;
  const uint32_t ymm_registers = 0x06, zmm_registers = 0xe0;
  const uint32_t features = cpuid(7).ebx, saved = saved_registers();
  if (!has(features, avx2) || !has(saved, ymm_registers)) return {};
#ifdef __APPLE__
  // macOS saves the ZMM registers only in threads that have used them, so its answer would vary.
  return {&avx2_ops};
#endif
  if (!has(features, avx512_f_dq_vl) || !has(saved, zmm_registers)) return {&avx2_ops};
  return {&avx512_ops, &avx2_ops};
}

}  // namespace
#endif

std::vector<const Ops*> supported_ops() {
  std::vector<const Ops*> supported;
#ifdef __x86_64__
  supported = wide_ops();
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
