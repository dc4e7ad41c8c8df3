// The kernel cache: keeps whole columns of a symmetric Gram whose values are costly.
//
// A column goes through the same arithmetic whether it is cached or not, so the size of the cache
// changes the time and never the result. Only one call may run at a time.
#pragma once

#include <memory>

#include "../core/buffer.hpp"
#include "gram.hpp"

namespace pylinclf {

// Caches values of the Gram's fastest precision in `memory`, and takes at most `bytes` of it.
// If reading a value back would be no faster than computing it, the result only passes calls on.
std::unique_ptr<Gram> make_cached_gram(Gram& gram, Index bytes, Buffer<std::byte>& memory,
                                       Team& team);

}  // namespace pylinclf
