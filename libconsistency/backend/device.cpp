#include "libconsistency/backend/device.hpp"

#include <array>
#include <memory>
#include "libconsistency/core/tensor.hpp"

namespace consistency {

// A thread runs one call at a time, so all of its runners share one block.
std::span<std::byte> Device::host_memory(std::size_t bytes) {
  struct alignas(4096) Page {
    std::array<std::byte, 4096> bytes;
  };
  thread_local std::unique_ptr<Page[]> pages;
  thread_local std::size_t capacity = 0;
  if (const std::size_t needed = bytes / sizeof(Page) + 1; capacity < needed) {
    capacity = 0;
    pages.reset();
    pages = std::make_unique_for_overwrite<Page[]>(needed);
    capacity = needed;
    advise_huge_pages(std::as_writable_bytes(std::span(pages.get(), capacity)));
  }
  return std::as_writable_bytes(std::span(pages.get(), capacity)).first(bytes);
}

}  // namespace consistency
