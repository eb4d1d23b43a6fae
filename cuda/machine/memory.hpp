#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <span>
#include <string>

#include "cuda/machine/shadow.hpp"
#include "libconsistency/core/shape.hpp"

// The simulated device's memory. Each allocation has 1 GB of addresses to itself on either side, so
// an access that is out of bounds can still be traced to the allocation that it missed. Nothing
// reserves those addresses, which lie where Linux maps nothing by itself, so `ulimit -v` is no bar.
namespace consistency::cuda::sim {

/// One allocation in simulated memory, with the access history of each granule.
struct Region {
  enum class Space { global, managed, shared, freed };

  std::string name;
  Space space;
  std::size_t element_bytes;
  Shape shape = {};            ///< Set only for a tensor.
  Shape strides = {};          ///< In elements. They may leave gaps.
  bool starts_unset = false;   ///< Of global memory: reading it before any write is a defect.
  std::uintptr_t address = 0;  ///< Where the program sees it.
  std::byte* start = nullptr;  ///< Where its bytes are.
  std::size_t bytes = 0;
  Shadow shadow = Shadow();
  std::uint64_t last_launch = 0;

  std::ptrdiff_t offset_of(const void* pointer) const {
    return static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(pointer) - address);
  }
  bool holds(std::ptrdiff_t offset, std::size_t size) const {
    return space != Space::freed && offset >= 0 && size <= bytes &&
           static_cast<std::size_t>(offset) <= bytes - size;
  }
  /// Empty unless the offset is that of a tensor's element.
  Shape location(std::ptrdiff_t offset) const;
  /// "output(2, 3)", or "tile[70]".
  std::string element_text(std::ptrdiff_t offset) const;
};

/// All the allocations of one simulated device.
class Memory {
 public:
  /// With `hides_global`, host code that follows a pointer to global memory faults, as it would
  /// beside a device. Otherwise every region's bytes are at its address.
  explicit Memory(bool hides_global = false) : hides_global_(hides_global) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Null if there is no room. The region starts `lead` bytes past an aligned address.
  Region* allocate(Region description, std::size_t bytes, std::size_t lead = 0);
  void release(Region& region);

  /// The region that an address lies in or near. Null for the host's own memory.
  Region* region_near(std::uintptr_t address) const {
    const std::size_t step = (address - first_address) / step_bytes;
    return step < owners_.size() ? &owners_[step]->region : nullptr;
  }
  Region* region_near(const void* pointer) const {
    return region_near(reinterpret_cast<std::uintptr_t>(pointer));
  }

 private:
  static constexpr std::uintptr_t first_address = 0x2000'0000'0000;
  static constexpr std::uintptr_t end_address = 0x5000'0000'0000;
  static constexpr std::size_t step_bytes = std::size_t{2} << 30;

  /// A range of addresses, of one step or more, that regions take in turn.
  struct Slot {
    std::uintptr_t address;
    std::size_t steps;
    Region region = {};
    std::span<std::byte> mapping = {};
  };

  Slot* take_slot(std::size_t steps);
  static bool map(Slot& slot, std::size_t bytes, bool is_hidden);
  static void unmap(Slot& slot);

  bool hides_global_;
  std::deque<Slot> slots_;
  std::vector<Slot*> owners_;  ///< Of each step.
  /// By their steps. Oldest first, so that a use after free is seen for as long as possible.
  std::map<std::size_t, std::deque<Slot*>> free_slots_;
};

}  // namespace consistency::cuda::sim
