#include "cuda/machine/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace consistency::cuda::sim {

void Region::refine_for(std::size_t offset, std::size_t size) {
  const std::size_t finer = std::size_t{1} << std::countr_zero(offset | size | granule);
  if (finer == granule) return;
  std::vector<History> split(histories.size() * (granule / finer));
  for (std::size_t i = 0; i < split.size(); ++i) split[i] = histories[i * finer / granule];
  histories = std::move(split);
  granule = finer;
}

Shape Region::location(std::ptrdiff_t offset) const {
  if (offset < 0 || offset >= static_cast<std::ptrdiff_t>(bytes)) return {};
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](std::size_t axis) { return strides[axis]; });
  Shape place(shape.size());
  Index rest = offset / static_cast<Index>(element_bytes);
  for (const std::size_t axis : axes) {
    place[axis] = std::min(rest / strides[axis], shape[axis] - 1);
    rest -= place[axis] * strides[axis];
  }
  return rest == 0 ? place : Shape();
}

std::string Region::element_text(std::ptrdiff_t offset) const {
  const Shape place = location(offset);
  if (!place.empty()) return name + location_text(place);
  if (element_bytes == 1) return fmt::format("byte {} of {}", offset, name);
  const auto size = static_cast<std::ptrdiff_t>(element_bytes);
  return fmt::format("{}[{}]", name, (offset - (offset < 0 ? size - 1 : 0)) / size);
}

Memory::~Memory() {
  if (arena_ != nullptr) munmap(arena_, slot_bytes * slot_count);
}

Region* Memory::allocate(Region description, std::size_t bytes, std::size_t lead) {
  if (arena_ == nullptr) {
    void* const reserved = mmap(nullptr, slot_bytes * slot_count, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reserved == MAP_FAILED) return nullptr;
    arena_ = static_cast<std::byte*>(reserved);
  }
  constexpr std::size_t quarantined = 16;
  if (free_slots_.size() <= quarantined && slots_.size() < slot_count) {
    free_slots_.push_front(slots_.size());
    slots_.push_back(std::make_unique<Slot>());
  }
  if (free_slots_.empty() || bytes + lead > max_region_bytes) return nullptr;

  Slot& slot = *slots_[free_slots_.front()];
  std::byte* const start = arena_ + free_slots_.front() * slot_bytes + max_region_bytes;
  if (bytes + lead > slot.usable_bytes) {
    if (mprotect(start, bytes + lead, PROT_READ | PROT_WRITE) != 0) return nullptr;
    slot.usable_bytes = bytes + lead;
  }
  free_slots_.pop_front();

  Region& region = slot.region = std::move(description);
  region.start = start + lead;
  region.bytes = bytes;
  region.granule = region.element_bytes == 1 ? 4 : std::bit_floor(region.element_bytes);
  region.histories.resize((bytes + region.granule - 1) / region.granule);
  // NaN in every float type.
  std::memset(region.start, 0xff, bytes);
  return &region;
}

void Memory::release(Region& region) {
  region.space = Region::Space::freed;
  region.histories = {};
  free_slots_.push_back(slot_of(region.start));
}

}  // namespace consistency::cuda::sim
