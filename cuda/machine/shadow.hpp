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
  std::uint8_t load = 0;  ///< Its bit among the `Replicas::Loads`.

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
    unsigned char shift = 4;  ///< A granule has 2 to this power bytes.
    bool is_set = false;      ///< The host has written all of it.
  };

  explicit Shadow(std::size_t bytes = 0) : pages_((bytes + page_bytes - 1) / page_bytes) {}

  Page& page_at(std::size_t offset) { return pages_[offset / page_bytes]; }

  /// Whether two blocks have read each of these bytes in this launch. Whoever writes such a byte
  /// races with one of them, so further reads need no record. That spares most reads of a kernel's
  /// inputs.
  bool is_crowded(std::size_t first, std::size_t end, std::uint64_t launch_time) const {
    if (crowded_since_ != launch_time) return false;
    std::uint64_t wanted = ~std::uint64_t{0} << first % 64;
    const std::uint64_t* word = &crowded_[first / 64];
    for (const std::uint64_t* const last = &crowded_[(end - 1) / 64]; word != last; ++word) {
      if ((~*word & std::exchange(wanted, ~std::uint64_t{0})) != 0) return false;
    }
    return (~*word & wanted & ~std::uint64_t{0} >> (-end % 64)) == 0;
  }

  /// Null unless the range is just one granule.
  const History* history_of(std::size_t offset, std::size_t size) const {
    const Page& page = pages_[offset / page_bytes];
    if (page.histories.empty() || size != std::size_t{1} << page.shift || offset % size != 0)
      return nullptr;
    return &page.histories[offset % page_bytes >> page.shift];
  }

  /// Both take the offset of a granule.
  void mark_crowded(std::size_t offset, std::uint64_t launch_time) {
    if (std::exchange(crowded_since_, launch_time) != launch_time)
      crowded_.assign(pages_.size() * page_bytes / 64, 0);
    crowded_[offset / 64] |= bits_of_granule(offset);
  }
  void clear_crowded(std::size_t offset) {
    if (!crowded_.empty()) crowded_[offset / 64] &= ~bits_of_granule(offset);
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
  std::uint64_t bits_of_granule(std::size_t offset) {
    return ((std::uint64_t{1} << (1U << page_at(offset).shift)) - 1) << offset % 64;
  }

  [[gnu::noinline]] static void refine(Page& page, unsigned char shift) {
    std::vector<History> split(page_bytes >> shift);
    for (std::size_t i = 0; !page.histories.empty() && i < split.size(); ++i)
      split[i] = page.histories[i >> (page.shift - shift)];
    page.histories = std::move(split);
    page.shift = shift;
  }

  std::vector<Page> pages_;
  std::vector<std::uint64_t> crowded_;  ///< A bit for each byte.
  std::uint64_t crowded_since_ = 0;
};

}  // namespace consistency::cuda::sim
