#include "labels.hpp"

#include <utility>

namespace pylinclf {

std::vector<Index> encode_labels(Indices labels, std::span<Index> codes) {
  if (labels.empty()) return {};
  const auto [least, greatest] = std::ranges::minmax(labels);
  if (uint64_t(greatest) - uint64_t(least) > 2 * labels.size()) return {};
  std::vector<Index> classes, code_of(greatest - least + 1);
  for (const Index label : labels) code_of[label - least] = 1;
  for (Index k = 0; k < std::ssize(code_of); ++k) {
    if (std::exchange(code_of[k], std::ssize(classes))) classes.push_back(least + k);
  }
  for (size_t i = 0; i < labels.size(); ++i) codes[i] = code_of[labels[i] - least];
  return classes;
}

}  // namespace pylinclf
