#include "cuda/checks/watcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "libconsistency/core/text.hpp"

namespace consistency::cuda::checks {
namespace {

using Kind = Access::Kind;

bool is_read(Kind kind) { return kind == Kind::read || kind == Kind::volatile_read; }

/// Two atomics never race, and neither does the read that starts a compare-and-swap loop.
bool conflict(Kind one, Kind other) {
  if (one == Kind::write || other == Kind::write) return true;
  return std::minmax(one, other) == std::minmax(Kind::read, Kind::atomic);
}

std::string verb_of(Kind kind) {
  return is_read(kind) ? "reads" : kind == Kind::write ? "writes" : "atomically updates";
}

std::string who(const Access& access) {
  return fmt::format("thread {} of block {}", sim::place_text(access.thread, sim::blockDim),
                     sim::place_text(access.block, sim::gridDim));
}

}  // namespace

void Watcher::start_launch() {
  ordering_.start_launch();
  ++launches_;
  static_shared_bytes_ = 0;
}

void Watcher::start_block(std::uint64_t rank) {
  is_in_kernel_ = true;
  ordering_.start_block(static_cast<std::uint32_t>(rank), sim::blockDim.volume());
}

void Watcher::leave_thread() {
  if (!racing_write_) return;
  const auto& [touch, rival, before] = *racing_write_;
  if (std::memcmp(touch.region->start + touch.offset, before.data(), before.size()) != 0)
    report_race(touch, rival);
  racing_write_.reset();
}

void Watcher::pass_barrier() {
  report_unset_read();
  ordering_.pass_barrier();
}

void Watcher::sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp) {
  ordering_.sync_lanes(warp, lanes, is_whole_warp);
}

void Watcher::end_block() {
  report_unset_read();
  is_in_kernel_ = false;
}

void Watcher::access(const void* address, std::size_t size, Kind kind, const void* code) {
  if (!is_read(kind)) leave_thread();
  Region* const region = memory_.region_near(address);
  if (size == 0) return;
  if (region == nullptr) {
    if (!is_in_kernel_ || std::ranges::find(host_arguments, address) == host_arguments.end())
      return;
    fail("host_access",
         fmt::format("in {}, {} {} through an argument at {}, but that points to the host's memory",
                     kernel, who(ordering_.stamp(sim::current_thread(), kind, code)), verb_of(kind),
                     source_line(code)));
  }
  const std::ptrdiff_t offset = static_cast<const std::byte*>(address) - region->start;
  if (!is_in_kernel_) {
    if (region->space == Region::Space::managed) return;
    fail("host_access",
         fmt::format("host code {} {} at {}, but that is in the device's memory", verb_of(kind),
                     region->element_text(offset), source_line(code)));
  }

  Touch touch{region, offset, ordering_.stamp(sim::current_thread(), kind, code)};
  check_bounds(*region, touch, size);
  region->refine_for(offset, size);
  const std::ptrdiff_t end = offset + static_cast<std::ptrdiff_t>(size);
  for (; touch.offset < end; touch.offset += static_cast<std::ptrdiff_t>(region->granule)) {
    History& history = region->histories[touch.offset / region->granule];
    // Only the first granule must be set, since a struct may have padding.
    is_read(kind) ? read(history, touch, touch.offset == offset)
                  : write(history, touch, end - touch.offset);
  }
}

void Watcher::signal(const void* address, std::size_t size, Kind kind, const void* code) {
  const Region* const region = memory_.region_near(address);
  const std::ptrdiff_t offset =
      region == nullptr ? -1 : static_cast<const std::byte*>(address) - region->start;
  // A __device__ variable has no history, so any signal on it may follow another.
  const bool has_history = offset >= 0 && offset / region->granule < region->histories.size();
  const bool follows_another =
      !has_history || is_live(*region, region->histories[offset / region->granule].write);
  access(address, size, kind, code);
  if (is_in_kernel_) ordering_.signal(sim::current_thread(), follows_another);
}

void Watcher::check_bounds(Region& region, const Touch& touch, std::size_t size) {
  if (region.space == Region::Space::freed) report("out_of_bounds", touch, "which was freed");
  if (touch.offset < 0 || touch.offset + size > region.bytes) {
    report_unset_read();
    const auto bytes = static_cast<std::ptrdiff_t>(region.bytes);
    report("out_of_bounds",
           {&region, touch.offset < 0 ? touch.offset : std::max(touch.offset, bytes), touch.access},
           fmt::format("but {} has {}", region.name,
                       counted(region.bytes / region.element_bytes,
                               region.element_bytes == 1 ? "byte" : "element")));
  }
  if (region.space != Region::Space::shared || region.last_launch >= launches_) return;
  region.last_launch = launches_;
  static_shared_bytes_ += region.bytes;
  if (static_shared_bytes_ > static_shared_limit) {
    fail("invalid_launch",
         fmt::format("a device would refuse {}: its __shared__ variables take {} bytes, and there "
                     "is room for {}",
                     kernel, static_shared_bytes_, static_shared_limit));
  }
}

/// Whether `earlier` is still relevant: made in this launch or, for shared memory, in this block.
bool Watcher::is_live(const Region& region, const Access& earlier) const {
  return region.space == Region::Space::shared ? ordering_.is_in_this_block(earlier)
                                               : ordering_.is_in_this_launch(earlier);
}

bool Watcher::races(const Touch& touch, const Access& earlier) const {
  return is_live(*touch.region, earlier) && conflict(touch.access.kind, earlier.kind) &&
         !ordering_.comes_before(earlier, touch.access.thread);
}

void Watcher::read(History& history, const Touch& touch, bool is_first_granule) {
  const Region& region = *touch.region;
  if (races(touch, history.write)) report_race(touch, history.write);
  if (region.space == Region::Space::shared && is_first_granule && !unset_read_ &&
      !is_live(region, history.write))
    unset_read_ = touch;
  if (is_live(region, history.read) && !ordering_.comes_before(history.read, touch.access.thread))
    history.other_read = history.read;
  history.read = touch.access;
}

void Watcher::write(History& history, const Touch& touch, std::size_t size) {
  const Region& region = *touch.region;
  const bool is_unset = region.space == Region::Space::shared && !is_live(region, history.write);
  for (const Access* rival : {&history.write, &history.read, &history.other_read}) {
    if (racing_write_ || !races(touch, *rival)) continue;
    if (is_unset || touch.access.kind != Kind::write) report_race(touch, *rival);
    const std::byte* const bytes = region.start + touch.offset;
    racing_write_ = {touch, *rival, {bytes, bytes + size}};
  }
  if (is_unset && touch.access.kind != Kind::write && !unset_read_) unset_read_ = touch;
  history.write = touch.access;
}

void Watcher::report_unset_read() const {
  if (unset_read_)
    report("unset_shared_memory", *unset_read_, "which no thread of its block has written");
}

void Watcher::report_race(const Touch& touch, const Access& rival) const {
  const bool is_one_block = ordering_.is_in_this_block(rival);
  const bool is_one_line = source_line(rival.code) == source_line(touch.access.code);
  const bool both_write = !is_read(rival.kind) && !is_read(touch.access.kind);
  // A read and a write of one element on one line are an update, as by +=.
  const bool needs_barrier =
      is_one_block &&
      !(is_one_line && (both_write || touch.region->space != Region::Space::shared));
  const char* const barrier = rival.thread / 32 == touch.access.thread / 32
                                  ? "__syncwarp or __syncthreads"
                                  : "__syncthreads";
  report(needs_barrier ? "missing_barrier" : "data_race", touch,
         fmt::format("and {} {} it at {}, with {}", who(rival), verb_of(rival.kind),
                     source_line(rival.code),
                     needs_barrier ? fmt::format("no {} between them", barrier)
                                   : "nothing to order them. If they add to it, use atomicAdd"));
}

void Watcher::misaligned(const void* address, std::size_t alignment, const std::string& line) {
  const Region* const region = memory_.region_near(address);
  const std::ptrdiff_t offset =
      region == nullptr ? 0 : static_cast<const std::byte*>(address) - region->start;
  KernelFault fault(fmt::format(
      "in {}, {} accesses {} at {} as a type that must be aligned to {} bytes, and it is not",
      kernel, who(ordering_.stamp(sim::current_thread(), Kind::read, nullptr)),
      region != nullptr ? region->element_text(offset) : "memory", line, alignment));
  fault.guard = "misaligned";
  if (region != nullptr) fault.tensor = region->name;
  handlers_.on_fault(fault);
  std::abort();
}

void Watcher::report(const std::string& guard, const Touch& touch,
                     const std::string& problem) const {
  KernelFault fault(fmt::format(
      "in {}, {} {} {} at {}, {}", kernel, who(touch.access), verb_of(touch.access.kind),
      touch.region->element_text(touch.offset), source_line(touch.access.code), problem));
  fault.guard = guard;
  fault.tensor = touch.region->name;
  fault.location = touch.region->location(touch.offset);
  if (fault.location.empty())
    fault.location = {touch.offset / static_cast<Index>(touch.region->element_bytes)};
  handlers_.on_fault(fault);
  std::abort();
}

void Watcher::fail(const std::string& guard, const std::string& message) const {
  KernelFault fault(message);
  fault.guard = guard;
  handlers_.on_fault(fault);
  std::abort();
}

void Watcher::refuse(const std::string& reason) const {
  handlers_.on_refusal(reason);
  std::abort();
}

}  // namespace consistency::cuda::checks
