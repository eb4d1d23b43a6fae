#include "cuda/checks/watcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "libconsistency/core/text.hpp"

namespace consistency::cuda::checks {
namespace {

using Kind = Access::Kind;

/// Two atomics never race, and neither does the read that starts a compare-and-swap loop.
bool conflict(const Access& one, const Access& other) {
  const auto [first, second] = std::minmax(one.kind, other.kind);
  const auto is_plain_write = [](Kind kind) {
    return kind == Kind::write || kind == Kind::pending_write;
  };
  return is_plain_write(first) || is_plain_write(second) ||
         (first == Kind::read && second == Kind::atomic) ||
         (first <= Kind::volatile_read && second == Kind::atomic_write);
}

std::string verb_of(const Access& access) {
  const bool updates = access.kind == Kind::atomic || access.kind == Kind::retried_atomic;
  return access.is_read() ? "reads" : updates ? "atomically updates" : "writes";
}

std::string who(const Access& access) {
  return fmt::format("thread {} of block {}", sim::place_text(access.thread, sim::blockDim),
                     sim::place_text(access.block, sim::gridDim));
}

KernelFault fault_at(const std::string& guard, const Region& region, std::ptrdiff_t offset,
                     const std::string& message) {
  KernelFault fault(message);
  fault.guard = guard;
  fault.tensor = region.name;
  fault.location = region.location(offset);
  if (fault.location.empty()) fault.location = {offset / static_cast<Index>(region.element_bytes)};
  return fault;
}

/// The first address at which a concurrent copy meets this range, if either of them writes.
std::optional<std::uintptr_t> clash(const Streams::Work& work, const Streams::Range& own) {
  for (const Streams::Range& range : work.ranges) {
    if ((range.is_written || own.is_written) && range.address < own.address + own.bytes &&
        own.address < range.address + range.bytes)
      return std::max(range.address, own.address);
  }
  return {};
}

}  // namespace

Watcher::Watcher(Handlers handlers) : handlers_(std::move(handlers)) {
  if (const char* const waived = std::getenv("CONSISTENCY_WAIVE")) {
    for (const std::string& line : lines_of(waived)) waivers_.insert(line);
  }
}

void Watcher::start_launch() { ordering_.start_launch(); }

void Watcher::enter_block(std::uint64_t rank) {
  report_unset_shared();
  is_in_kernel_ = true;
  if (replicas) replicas->start_block();
  ordering_.enter_block(static_cast<std::uint32_t>(rank), sim::blockDim.volume());
}

void Watcher::leave_thread() {
  if (!racing_write_) return;
  const auto [touch, rival, before] = std::exchange(racing_write_, std::nullopt).value();
  if (std::memcmp(touch.region->start + touch.offset, before.data(), before.size()) != 0)
    consider_race(touch, rival);
}

void Watcher::pass_barrier() {
  report_unset_shared();
  ordering_.pass_barrier();
}

void Watcher::release(unsigned warp, sim::WarpClocks& barrier) { ordering_.release(warp, barrier); }

void Watcher::acquire(unsigned warp, const sim::WarpClocks& barrier) {
  ordering_.acquire(warp, barrier);
}

void Watcher::sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp) {
  ordering_.sync_lanes(warp, lanes, is_whole_warp);
}

void Watcher::pass_shuffle(unsigned warp) { ordering_.pass_shuffle(warp); }

void Watcher::end_block() {
  report_unset_shared();
  ordering_.end_block();
  is_in_kernel_ = false;
}

/// Whether `earlier` is still relevant: made in this launch or, for shared memory, in this block.
inline bool Watcher::is_live(const Region& region, const Access& earlier) const {
  return region.space == Region::Space::shared ? ordering_.is_in_this_block(earlier)
                                               : ordering_.is_in_this_launch(earlier);
}

inline bool Watcher::is_unset(const History& history, const Touch& touch) const {
  Region& region = *touch.region;
  if (region.space == Region::Space::shared) return !is_live(region, history.write);
  return region.starts_unset && history.write.time == 0 &&
         !region.shadow.page_at(touch.offset).is_set;
}

inline bool Watcher::races(const Touch& touch, const Access& earlier) const {
  if (!is_live(*touch.region, earlier) || !conflict(touch.access, earlier)) return false;
  // No barrier makes a copy arrive.
  return (earlier.kind == Kind::pending_write && touch.access.is_read()) ||
         !ordering_.comes_before(earlier, touch.access.thread);
}

inline void Watcher::read(History& history, const Touch& touch, bool is_first_granule) {
  if (races(touch, history.write)) [[unlikely]]
    consider_race(touch, history.write);
  // Only the first granule must be set, since a struct may have padding.
  if (is_first_granule && is_unset(history, touch)) [[unlikely]]
    report_unset(touch);
  if (is_live(*touch.region, history.read) &&
      !ordering_.comes_before(history.read, touch.access.thread))
    history.other_read = history.read;
  history.read = touch.access;
  if (history.other_read.block != touch.access.block &&
      ordering_.is_in_this_launch(history.other_read) &&
      !ordering_.is_in_this_launch(history.write) && touch.region->space != Region::Space::shared)
    touch.region->shadow.mark_crowded(touch.offset, ordering_.launch_time());
}

void Watcher::write(History& history, const Touch& touch, std::size_t size) {
  const bool was_unset = is_unset(history, touch);
  const bool is_atomic = touch.access.kind >= Kind::atomic;
  for (const Access* rival : {&history.write, &history.read, &history.other_read}) {
    if (racing_write_ || !races(touch, *rival)) continue;
    const std::byte* const bytes = touch.region->start + touch.offset;
    if (was_unset || is_atomic) {
      consider_race(touch, *rival);
    } else {
      racing_write_ = {touch, *rival, {bytes, bytes + size}};
    }
  }
  if (was_unset && is_atomic && touch.access.kind != Kind::atomic_write) report_unset(touch);
  history.write = touch.access;
  touch.region->shadow.clear_crowded(touch.offset);
}

bool Watcher::access(Region& region, std::ptrdiff_t offset, std::size_t size, unsigned thread,
                     Kind kind, const void* code) {
  Touch touch{&region, offset, ordering_.stamp(thread, kind, code)};
  if (racing_write_ && !touch.access.is_read()) leave_thread();
  if (replicas) touch.access.load = replicas->running_load;
  if (!region.holds(offset, size)) [[unlikely]] {
    report_bounds(touch);
    return false;
  }
  if (!streams.concurrent().empty()) [[unlikely]]
    check_streams(touch, size);
  region.shadow.for_granules(offset, size, [&](History& history, std::size_t at) {
    touch.offset = static_cast<std::ptrdiff_t>(at);
    touch.access.is_read() ? read(history, touch, touch.offset == offset)
                           : write(history, touch, offset + size - at);
  });
  return true;
}

bool Watcher::signal(Region& region, std::ptrdiff_t offset, std::size_t size, unsigned thread,
                     Kind kind, const void* code) {
  bool follows_another = false;
  if (region.holds(offset, size)) {
    region.shadow.for_granules(offset, size, [&](const History& history, std::size_t /*at*/) {
      follows_another |= is_live(region, history.write);
    });
  }
  const bool is_inside = access(region, offset, size, thread, kind, code);
  ordering_.signal(thread, kind >= Kind::write, follows_another && kind != Kind::atomic_write);
  return is_inside;
}

void Watcher::complete_copy(Region& region, std::size_t offset, std::size_t size, unsigned thread) {
  region.shadow.for_granules(offset, size, [&](History& history, std::size_t /*at*/) {
    if (history.write.kind == Kind::pending_write && history.write.thread == thread)
      history.write = ordering_.stamp(thread, Kind::write, history.write.code);
  });
}

const Streams::Work* Watcher::concurrent_launch(const History& history, bool is_written) const {
  for (const Streams::Work* work : streams.concurrent()) {
    const auto made = [&](const Access& access) {
      return access.time >= work->first_time && access.time < work->last_time;
    };
    if (made(history.write) || (is_written && (made(history.read) || made(history.other_read))))
      return work;
  }
  return nullptr;
}

std::string Watcher::stream_race_text(const Streams::Work& rival) const {
  return fmt::format("and nothing makes it wait for {} on {}, which uses that too", rival.text(),
                     streams.name_of(rival.stream));
}

void Watcher::check_streams(const Touch& touch, std::size_t size) {
  Region& region = *touch.region;
  if (region.space == Region::Space::shared) return;
  const bool is_written = !touch.access.is_read();
  const Streams::Work* rival = nullptr;
  region.shadow.for_granules(touch.offset, size, [&](const History& history, std::size_t /*at*/) {
    const bool are_atomic = !conflict(touch.access, history.write) && history.write.time != 0 &&
                            touch.access.kind >= Kind::atomic_read;
    if (rival == nullptr && !are_atomic) rival = concurrent_launch(history, is_written);
  });
  for (const Streams::Work* work : streams.concurrent()) {
    if (clash(*work, {region.address + touch.offset, size, is_written})) rival = work;
  }
  if (rival == nullptr) return;
  report("stream_race", touch, nullptr, [&] {
    return fmt::format("on {}, {}", streams.name_of(streams.current().stream),
                       stream_race_text(*rival));
  });
}

void Watcher::transfer(Region& region, std::ptrdiff_t offset, std::size_t bytes, bool is_written) {
  if (bytes == 0) return;
  Streams::Work& own = streams.current();
  if (!region.holds(offset, bytes)) {
    fail("out_of_bounds", fmt::format("{} covers {} bytes from {}, but {} {}", own.text(), bytes,
                                      region.element_text(offset), region.name,
                                      region.space == Region::Space::freed
                                          ? "was freed"
                                          : "has " + counted(region.bytes, "byte")));
  }
  const auto race_at = [&](std::size_t at, const Streams::Work& rival) {
    const auto place = static_cast<std::ptrdiff_t>(at);
    end_with(fault_at("stream_race", region, place,
                      fmt::format("{} {} {} on {}, {}", own.text(), is_written ? "writes" : "reads",
                                  region.element_text(place), streams.name_of(own.stream),
                                  stream_race_text(rival))));
  };
  const Streams::Range range{region.address + offset, bytes, is_written};
  for (const Streams::Work* work : streams.concurrent()) {
    if (const std::optional<std::uintptr_t> address = clash(*work, range))
      race_at(*address - region.address, *work);
  }
  own.ranges.push_back(range);

  constexpr std::size_t page_bytes = sim::Shadow::page_bytes;
  for (std::size_t at = offset, end = offset + bytes, next = 0; at < end; at = next) {
    next = std::min(end, (at / page_bytes + 1) * page_bytes);
    sim::Shadow::Page& page = region.shadow.page_at(at);
    page.is_set |=
        is_written && at % page_bytes == 0 && (next - at == page_bytes || next == region.bytes);
    const bool sets_part = is_written && region.starts_unset && !page.is_set;
    if (!sets_part && (page.histories.empty() || streams.concurrent().empty())) continue;
    region.shadow.for_granules(at, next - at, [&](History& history, std::size_t granule) {
      if (const Streams::Work* const rival = concurrent_launch(history, is_written))
        race_at(granule, *rival);
      if (sets_part) history.write.time = std::max(history.write.time, HappensBefore::beginning);
    });
  }
}

template <class Problem>
void Watcher::report(const char* guard, const Touch& touch, const void* rival_code,
                     const Problem& problem) {
  if (passed_over_.contains({guard, touch.access.code, rival_code})) return;
  const std::string line = line_of(touch.access.code);
  const bool can_go_on = touch.access.is_read() || std::string_view(guard) != "out_of_bounds";
  for (const void* code : {touch.access.code, rival_code}) {
    if (!can_go_on || waivers_.empty() || code == nullptr ||
        !waivers_.contains(fmt::format("{}@{}", guard, line_of(code))))
      continue;
    notes.insert(fmt::format("broke the guard {} at {}, where it is waived", guard, line_of(code)));
    passed_over_.emplace(guard, touch.access.code, rival_code);
    return;
  }
  end_with(fault_at(
      guard, *touch.region, touch.offset,
      fmt::format("in {}, {} {} {} at {}, {}", kernel, who(touch.access), verb_of(touch.access),
                  touch.region->element_text(touch.offset), line, problem())));
}

void Watcher::report_bounds(const Touch& touch) {
  const Region& region = *touch.region;
  if (region.space == Region::Space::freed)
    return report("out_of_bounds", touch, nullptr, [] { return "which was freed"; });
  report_unset_shared();
  const auto bytes = static_cast<std::ptrdiff_t>(region.bytes);
  const Touch outside{touch.region, touch.offset < 0 ? touch.offset : std::max(touch.offset, bytes),
                      touch.access};
  report("out_of_bounds", outside, nullptr, [&] {
    return fmt::format("but {} has {}", region.name,
                       counted(region.bytes / region.element_bytes,
                               region.element_bytes == 1 ? "byte" : "element"));
  });
}

void Watcher::report_unset(const Touch& touch) {
  if (touch.access.kind == Kind::library_read) return;
  if (touch.region->space != Region::Space::shared)
    return report("unset_global_memory", touch, nullptr,
                  [] { return "which nothing has written"; });
  // A waived read must not stand in the way of another.
  if (unset_read_ && !waivers_.empty()) report_unset_shared();
  if (!unset_read_) unset_read_ = touch;
}

void Watcher::report_unset_shared() {
  if (!unset_read_) return;
  report("unset_shared_memory", std::exchange(unset_read_, std::nullopt).value(), nullptr,
         [] { return "which no thread of its block has written"; });
}

void Watcher::consider_race(const Touch& touch, const Access& rival) {
  const Access& reader = rival.is_read() ? rival : touch.access;
  const bool may_be_replica = replicas && reader.is_read() && ordering_.is_in_this_block(rival) &&
                              touch.region->space != Region::Space::shared;
  if (!may_be_replica || !replicas->hold_back(reader, [=, this] { report_race(touch, rival); }))
    report_race(touch, rival);
}

void Watcher::report_race(const Touch& touch, const Access& rival) {
  const void* const code = touch.access.code;
  const auto other = [&] {
    return fmt::format("and {} {} it at {}", who(rival), verb_of(rival), line_of(rival.code));
  };
  if (rival.kind == Kind::pending_write && touch.access.is_read()) {
    return report("pending_copy", touch, rival.code,
                  [&] { return other() + ", with a cp.async that it has not waited for"; });
  }
  if (ordering_.comes_before_a_shuffle(rival, touch.access.thread)) {
    if (passed_over_.emplace("shuffle", code, rival.code).second)
      notes.insert(fmt::format(
          "has only a shuffle or the like between the accesses of two lanes at {} and {}. That "
          "promises no order of memory, so add __syncwarp",
          line_of(rival.code), line_of(code)));
    return;
  }
  if (passed_over_.contains({"race", code, rival.code})) return;
  const bool is_one_line = line_of(rival.code) == line_of(code);
  const bool both_write = !rival.is_read() && !touch.access.is_read();
  // A read and a write of one element on one line are an update, as by +=.
  const bool needs_barrier =
      ordering_.is_in_this_block(rival) &&
      !(is_one_line && (both_write || touch.region->space != Region::Space::shared));
  const char* const barrier = rival.thread / 32 == touch.access.thread / 32
                                  ? "__syncwarp or __syncthreads"
                                  : "__syncthreads";
  report(needs_barrier ? "missing_barrier" : "data_race", touch, rival.code, [&] {
    return fmt::format("{}, with {}", other(),
                       needs_barrier ? fmt::format("no {} between them", barrier)
                                     : "nothing to order them. If they add to it, use atomicAdd. "
                                       "If they move elements, write to another tensor");
  });
  passed_over_.emplace("race", code, rival.code);
}

void Watcher::misaligned(const Region* region, std::ptrdiff_t offset, unsigned thread,
                         std::size_t alignment, const std::string& line) const {
  KernelFault fault(fmt::format(
      "in {}, {} accesses {} at {} as a type that must be aligned to {} bytes, and it is not",
      kernel, who(ordering_.stamp(thread, Kind::read, nullptr)),
      region != nullptr ? region->element_text(offset) : "memory", line, alignment));
  fault.guard = "misaligned";
  if (region != nullptr) fault.tensor = region->name;
  end_with(fault);
}

void Watcher::fail_thread(const std::string& guard, unsigned thread,
                          const std::string& problem) const {
  fail(guard, fmt::format("in {}, {} {}", kernel, who(ordering_.stamp(thread, Kind::read, nullptr)),
                          problem));
}

void Watcher::fail(const std::string& guard, const std::string& message) const {
  KernelFault fault(message);
  fault.guard = guard;
  end_with(fault);
}

void Watcher::end_with(const KernelFault& fault) const {
  handlers_.on_fault(fault);
  std::abort();
}

void Watcher::refuse(const std::string& reason) const {
  handlers_.on_refusal(reason);
  std::abort();
}

}  // namespace consistency::cuda::checks
