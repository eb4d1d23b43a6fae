#include "cuda/machine/memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

namespace consistency::cuda::sim {

Shape Region::location(std::ptrdiff_t offset) const {
  if (offset < 0 || offset >= static_cast<std::ptrdiff_t>(bytes)) return {};
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](std::size_t axis) { return strides[axis]; });
  Shape place(shape.size());
  Index rest = offset / static_cast<Index>(element_bytes);
  for (const std::size_t axis : axes) {
    if (strides[axis] > 0) place[axis] = std::min(rest / strides[axis], shape[axis] - 1);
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
  for (Slot& slot : slots_) unmap(slot);
}

Memory::Slot* Memory::take_slot(std::size_t steps) {
  constexpr std::size_t quarantined = 16;
  std::deque<Slot*>& free = free_slots_[steps];
  const bool has_room = owners_.size() + steps <= (end_address - first_address) / step_bytes;
  if (free.size() <= quarantined && has_room) {
    Slot& slot = slots_.emplace_back(
        Slot{first_address + owners_.size() * step_bytes + step_bytes / 2, steps});
    owners_.insert(owners_.end(), steps, &slot);
    return &slot;
  }
  if (free.empty()) return nullptr;
  Slot* const oldest = free.front();
  free.pop_front();
  return oldest;
}

bool Memory::map(Slot& slot, std::size_t bytes, bool is_hidden) {
  void* const wanted = std::bit_cast<void*>(slot.address);
  if (bytes <= slot.mapping.size() && is_hidden == (slot.mapping.data() != wanted)) return true;
  unmap(slot);
  void* const start =
      mmap(is_hidden ? nullptr : wanted, bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | (is_hidden ? 0 : MAP_FIXED_NOREPLACE), -1, 0);
  if (start != MAP_FAILED) slot.mapping = {static_cast<std::byte*>(start), bytes};
  return start != MAP_FAILED;
}

void Memory::unmap(Slot& slot) {
  if (!slot.mapping.empty()) munmap(slot.mapping.data(), slot.mapping.size());
  slot.mapping = {};
}

Region* Memory::allocate(Region description, std::size_t bytes, std::size_t lead) {
  if (bytes > end_address - first_address) return nullptr;
  const std::size_t needed = std::max<std::size_t>(bytes + lead, 1);
  Slot* const slot = take_slot(needed <= step_bytes / 2 ? 1 : needed / step_bytes + 2);
  if (slot == nullptr) return nullptr;
  Region& region = slot->region = std::move(description);
  region.address = slot->address + lead;
  if (!map(*slot, needed, hides_global_ && region.space == Region::Space::global)) {
    release(region);
    return nullptr;
  }
  region.start = slot->mapping.data() + lead;
  region.bytes = bytes;
  region.shadow = Shadow(bytes);
  // NaN in every float type. A huge workspace is seldom used whole, so its end stays untouched.
  std::memset(region.start, 0xff, std::min(bytes, std::size_t{64} << 20));
  return &region;
}

void Memory::release(Region& region) {
  region.space = Region::Space::freed;
  region.shadow = Shadow();
  Slot& slot = *owners_[(region.address - first_address) / step_bytes];
  if (slot.mapping.size() > (std::size_t{1} << 20)) unmap(slot);
  free_slots_[slot.steps].push_back(&slot);
}

}  // namespace consistency::cuda::sim
