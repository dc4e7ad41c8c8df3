#include "dispatch.hpp"

#include <cstdlib>

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace pylinclf::simd {

extern const Ops baseline_ops, avx2_ops, avx512_ops;
extern const GridOps avx2_vnni_ops, avx512_vnni_ops, dotprod_ops;

namespace {

[[maybe_unused]] Ops extended(Ops table, const char* name, const GridOps& grids) {
  table.name = name;
  table.grids = grids;
  return table;
}

#ifdef __x86_64__

// The CPU is asked directly. __builtin_cpu_supports needs a part of the compiler's run-time
// library that a Windows DLL may lack, or leave uninitialised.
struct CpuidLeaf {
  uint32_t eax, ebx, ecx, edx;
};

CpuidLeaf cpuid(uint32_t number, uint32_t subleaf = 0) {
  CpuidLeaf leaf;
  __asm__("cpuid"
          : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
          : "a"(number), "c"(subleaf));
  return leaf;
}

// The sets of registers that the operating system saves when it switches threads.
uint32_t saved_registers() {
  uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

// The slowest first.
std::vector<Ops> extensions() {
  const auto has = [](uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; };
  const uint32_t fma = 1 << 12, xgetbv = 1 << 27, avx = 1 << 28;
  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, fma | xgetbv | avx)) return {};
  const uint32_t avx2 = 1 << 5, avx512_f_dq_bw_vl = 1 << 16 | 1 << 17 | 1 << 30 | 1u << 31;
  const uint32_t avx_vnni = 1 << 4, avx512_vnni = 1 << 11;
  const uint32_t ymm_registers = 0x06, zmm_registers = 0xe0;
  const CpuidLeaf features = cpuid(7);
  const uint32_t saved = saved_registers();
  if (!has(features.ebx, avx2) || !has(saved, ymm_registers)) return {};
  std::vector<Ops> found{avx2_ops};
  if (features.eax >= 1 && has(cpuid(7, 1).eax, avx_vnni))
    found.push_back(extended(avx2_ops, "avx2_vnni", avx2_vnni_ops));
#ifdef __APPLE__
  // macOS saves the ZMM registers only in threads that have used them, so its answer would vary.
  return found;
#endif
  if (!has(features.ebx, avx512_f_dq_bw_vl) || !has(saved, zmm_registers)) return found;
  found.push_back(avx512_ops);
  if (has(features.ecx, avx512_vnni))
    found.push_back(extended(avx512_ops, "avx512_vnni", avx512_vnni_ops));
  return found;
}

#elif defined(__aarch64__) && defined(__linux__)

std::vector<Ops> extensions() {
  if (!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) return {};
  return {extended(baseline_ops, "dotprod", dotprod_ops)};
}

#else

std::vector<Ops> extensions() { return {}; }

#endif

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

std::vector<const Ops*> supported_ops() {
  static const std::vector<Ops>& tables =
      *new std::vector(extensions());  // threads may outlive main
  std::vector<const Ops*> supported{&baseline_ops};
  for (const Ops& table : tables) supported.insert(supported.begin(), &table);
  return supported;
}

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
