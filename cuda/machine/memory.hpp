#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "libconsistency/core/layout.hpp"

// The simulated device's memory. Each allocation has 2 GB of addresses to itself, so an access that
// is out of bounds can still be traced to the allocation that it missed.
namespace consistency::cuda::sim {

/// One memory access: when, by which thread, and from which instruction.
struct Access {
  enum class Kind : std::uint8_t {
    read,
    write,
    atomic,
    retried_atomic,  ///< A swap, minimum or maximum, which often follows a plain read.
    volatile_read,
  };

  std::uint64_t time = 0;  ///< Zero for none.
  const void* code = nullptr;
  std::uint32_t block = 0;
  std::uint16_t thread = 0;
  Kind kind = Kind::read;
};

/// The latest accesses to one granule, which is the unit of memory that races are tracked in.
struct History {
  Access write;
  Access read;
  Access other_read;  ///< By another thread.
};

/// One allocation in simulated memory, with the access history of each granule. Memory owns it.
struct Region {
  enum class Space { global, managed, shared, freed };

  std::string name;
  Space space;
  std::size_t element_bytes;
  Shape shape = {};    ///< Set only for a tensor.
  Shape strides = {};  ///< In elements. They may leave gaps.
  std::byte* start = nullptr;
  std::size_t bytes = 0;
  std::size_t granule = 1;
  std::vector<History> histories = {};
  std::uint64_t last_launch = 0;

  /// Splits the granules, where an access would cover part of one.
  void refine_for(std::size_t offset, std::size_t size);
  /// Empty unless the offset is that of a tensor's element.
  Shape location(std::ptrdiff_t offset) const;
  /// "output(2, 3)", or "tile[70]".
  std::string element_text(std::ptrdiff_t offset) const;
};

inline constexpr std::size_t max_region_bytes = std::size_t{1} << 30;

/// All the allocations of one simulated device.
class Memory {
 public:
  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Null if there is no room. The region starts `lead` bytes past an aligned address.
  Region* allocate(Region description, std::size_t bytes, std::size_t lead = 0);
  void release(Region& region);

  /// The region that an address lies in or near. Null for the host's own memory.
  Region* region_near(const void* address) const {
    const std::size_t slot = slot_of(address);
    return slot < slots_.size() ? &slots_[slot]->region : nullptr;
  }

 private:
  static constexpr std::size_t slot_bytes = 2 * max_region_bytes;
  static constexpr std::size_t slot_count = 4096;

  struct Slot {
    Region region;
    std::size_t usable_bytes = 0;
  };

  std::size_t slot_of(const void* address) const {
    return (reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(arena_)) /
           slot_bytes;
  }

  std::byte* arena_ = nullptr;
  std::vector<std::unique_ptr<Slot>> slots_;
  /// Oldest first, so that a use after free is seen for as long as possible.
  std::deque<std::size_t> free_slots_;
};

}  // namespace consistency::cuda::sim
