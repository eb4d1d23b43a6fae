#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "libconsistency/core/layout.hpp"

// The simulated device's memory. Each allocation lies alone in 2 GB of addresses, so an access that
// misses it by any likely amount still names it.
namespace consistency::cuda::checks {

/// One thread's touch of some bytes.
struct Access {
  enum class Kind : std::uint8_t {
    read,
    write,
    atomic,
    retried_atomic,  ///< One that is commonly preceded by a plain read: a swap, a minimum, a
                     ///< maximum.
    volatile_read,
  };

  std::uint64_t time = 0;  ///< Zero for none.
  const void* code = nullptr;
  std::uint32_t block = 0;
  std::uint16_t thread = 0;
  Kind kind = Kind::read;
};

/// What has been done to one granule.
struct History {
  Access write;
  Access read;
  Access other_read;  ///< By another thread.
};

struct Region {
  enum class Space { global, managed, shared, freed };

  std::string name;
  Space space;
  std::size_t element_bytes;
  Shape shape = {};    ///< For a tensor,
  Shape strides = {};  ///< which may have gaps.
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

/// Null where there is no room. `lead` bytes of misalignment come before it.
Region* allocate(Region description, std::size_t bytes, std::size_t lead = 0);
void release(Region& region);

/// The region that an address lies in or near. Null for the host's own memory.
Region* region_near(const void* address);

}  // namespace consistency::cuda::checks
