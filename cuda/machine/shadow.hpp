#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace consistency::cuda::sim {

/// One memory access: when, by which thread, and from which instruction.
struct Access {
  enum class Kind : std::uint8_t {
    read,
    volatile_read,
    library_read,  ///< By CUB or its kin, which read whole tiles and then ignore the unset part.
    atomic_read,
    write,
    pending_write,  ///< By a `cp.async` that its thread has not waited for.
    atomic,
    retried_atomic,  ///< A swap, minimum or maximum, which often follows a plain read.
    atomic_write,
  };

  std::uint64_t time = 0;  ///< Zero for none.
  const void* code = nullptr;
  std::uint32_t block = 0;
  std::uint16_t thread = 0;
  Kind kind = Kind::read;
  std::uint8_t effects = 0;  ///< How many its thread had had by then, where `Replicas` counts them.

  bool is_read() const { return kind < Kind::write; }
};

/// The latest accesses to one granule, which is the unit of memory that races are tracked in.
struct History {
  Access write;
  Access read;
  Access other_read;  ///< By another thread.
};

/// The histories of one allocation. A page gets them when it is first touched, and its granules are
/// as large as its accesses allow.
class Shadow {
 public:
  static constexpr std::size_t page_bytes = 1024;

  struct Page {
    std::vector<History> histories;
    /// A bit for each byte that two blocks have read in the launch that started at `crowded_since`.
    std::vector<std::uint64_t> crowded;
    std::uint64_t crowded_since = 0;
    unsigned char shift = 4;  ///< A granule has 2 to this power bytes.
    bool is_set = false;      ///< The host has written all of it.
  };

  explicit Shadow(std::size_t bytes = 0) : pages_((bytes + page_bytes - 1) / page_bytes) {}

  Page& page_at(std::size_t offset) { return pages_[offset / page_bytes]; }

  /// Whoever writes such bytes races with one of their readers, so further reads need no record.
  /// That spares most reads of a kernel's inputs.
  struct Crowded {
    const Page* pages;
    std::uint64_t launch_time;

    bool has(std::size_t offset, std::size_t size) const {
      const Page& page = pages[offset / page_bytes];
      const std::uint64_t bits = (std::uint64_t{1} << size) - 1;
      return page.crowded_since == launch_time &&
             (page.crowded[offset % page_bytes / 64] >> offset % 64 & bits) == bits;
    }
  };
  Crowded crowded(std::uint64_t launch_time) const { return {pages_.data(), launch_time}; }

  /// Of the granule at `offset`.
  void mark_crowded(std::size_t offset, std::uint64_t launch_time) {
    Page& page = page_at(offset);
    if (std::exchange(page.crowded_since, launch_time) != launch_time)
      page.crowded.assign(page_bytes / 64, 0);
    page.crowded[offset % page_bytes / 64] |= ((std::uint64_t{1} << (1U << page.shift)) - 1)
                                              << offset % 64;
  }

  /// Calls `visit(history, offset)` for each granule of a range, splitting any that it cuts.
  template <class Visit>
  void for_granules(std::size_t offset, std::size_t size, const Visit& visit) {
    const auto finest = static_cast<unsigned char>(std::countr_zero(offset | size | 16));
    for (const std::size_t end = offset + size; offset < end;) {
      Page& page = page_at(offset);
      if (page.histories.empty() || finest < page.shift) [[unlikely]]
        refine(page, std::min(finest, page.shift));
      visit(page.histories[offset % page_bytes >> page.shift], offset);
      offset += std::size_t{1} << page.shift;
    }
  }

 private:
  [[gnu::noinline]] static void refine(Page& page, unsigned char shift) {
    std::vector<History> split(page_bytes >> shift);
    for (std::size_t i = 0; !page.histories.empty() && i < split.size(); ++i)
      split[i] = page.histories[i >> (page.shift - shift)];
    page.histories = std::move(split);
    page.shift = shift;
  }

  std::vector<Page> pages_;
};

}  // namespace consistency::cuda::sim
