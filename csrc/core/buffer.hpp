// Scratch memory: aligned, uninitialised and reused.
#pragma once

#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "common.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace pylinclf {

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }

  // Makes room for `size` elements. Growing discards the contents.
  T* reserve(Index size) {
    if (size > capacity_) {
      memory_.reset();
      capacity_ = 0;
      const size_t bytes = size * sizeof(T);
      const size_t alignment = bytes >= 2 * kHugePage ? kHugePage : kCacheLine;
      const std::align_val_t tag{alignment};
      memory_ = Memory(static_cast<T*>(::operator new(bytes, tag)), Release{tag});
      capacity_ = size;
#ifdef __linux__
      // Faulting in small pages takes longer than computing the kernel values that fill them.
      if (alignment == kHugePage) madvise(memory_.get(), bytes, MADV_HUGEPAGE);
#endif
    }
    return data();
  }

  T* data() const { return memory_.get(); }
  T& operator[](Index i) const { return data()[i]; }

 private:
  static constexpr size_t kHugePage = 2 * kMegabyte;

  struct Release {
    std::align_val_t alignment;
    void operator()(T* memory) const { ::operator delete(memory, alignment); }
  };
  using Memory = std::unique_ptr<T, Release>;

  Memory memory_;
  Index capacity_ = 0;
};

// Lends scratch objects to concurrent tasks, so that each is allocated once per thread and not
// once per task.
template <class Scratch>
class Pool {
 public:
  class Loan {
   public:
    explicit Loan(Pool& pool) : pool_(pool), scratch_(pool.take()) {}
    ~Loan() { pool_.give_back(std::move(scratch_)); }
    Scratch& operator*() const { return *scratch_; }
    Scratch* operator->() const { return scratch_.get(); }

   private:
    Pool& pool_;
    std::unique_ptr<Scratch> scratch_;
  };

  Loan borrow() { return Loan(*this); }

 private:
  std::unique_ptr<Scratch> take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) {
      idle_.reserve(++created_);  // giving back happens in a destructor, and must not allocate
      return std::make_unique<Scratch>();
    }
    auto scratch = std::move(idle_.back());
    idle_.pop_back();
    return scratch;
  }

  void give_back(std::unique_ptr<Scratch> scratch) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(scratch));
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<Scratch>> idle_;
  size_t created_ = 0;
};

}  // namespace pylinclf
