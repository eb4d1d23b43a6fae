#include "cuda/ptx/warp.hpp"

#include <fmt/format.h>

#include <cstring>

#include "libconsistency/core/vectorised.hpp"

namespace consistency::cuda::ptx {

Block::Block(Launch& owner) : launch(owner) {
  for (const Kernel::SharedVariable& variable : launch.kernel.shared) {
    Region& region = shared.emplace_back(Region{variable.name, Region::Space::shared, 0});
    region.bytes = shared.size() == 1 ? launch.dynamic_shared_bytes : variable.bytes;
    region.shadow = sim::Shadow(region.bytes);
    region.address = shared_bytes.size();
    shared_bytes.resize(shared_bytes.size() + region.bytes);
  }
  for (Region& region : shared) region.start = shared_bytes.data() + region.address;
  warps.reserve(warp_size);
  while (warps.size() * warp_size < launch.block.volume()) warps.emplace_back(*this, warps.size());
}

void Block::start(std::uint64_t number) {
  rank = number;
  index = sim::coordinates(rank, launch.grid);
  rendezvous.start(rank, &launch.machine.watcher);
  std::ranges::fill(shared_bytes, std::byte{0xff});
  mbarriers.clear();
  for (Warp& warp : warps) warp.start();
}

Warp::Warp(Block& owner, unsigned number)
    : block(owner),
      index(number),
      machine_(owner.launch.machine),
      registers_(owner.launch.kernel.constants.size() + owner.launch.kernel.registers),
      origin_(registers_.data() + owner.launch.kernel.constants.size()),
      stacks_(owner.launch.kernel.stack_bytes * warp_size, std::byte{0xff}) {
  for (Values* values = origin_; const Kernel::Constant& constant : block.launch.kernel.constants)
    (--values)->fill(constant.value);
}

/// A register that the kernel never sets keeps what the block before left there, as on a device.
void Warp::start() {
  const Kernel& kernel = block.launch.kernel;
  for (Values* values = origin_; const Kernel::Constant& constant : kernel.constants) {
    --values;
    for (unsigned lane = 0; constant.special != nullptr && lane < warp_size; ++lane)
      (*values)[lane] = constant.special(*this, lane);
  }
  (*this)[kernel.main->frame].fill(window::local);
  addresses_.fill(kernel.main->entry);
  for (Thread& own : threads) {
    own.calls.clear();
    own.copies.clear();
  }
  polled_ = 0;
}

LaneMask Warp::lanes_where(Register predicate) {
  const Values& values = (*this)[predicate];
  return active & vectorised([&] {
           Bits lanes = 0;
           for (Bits lane = 0; lane < warp_size; ++lane) lanes |= (values[lane] & 1) << lane;
           return static_cast<LaneMask>(lanes);
         });
}

bool Warp::run() {
  resting_ = 0;
  while (const LaneMask ready = block.rendezvous.runnable(index) & ~resting_) run_path(ready);
  watcher().leave_thread();
  return resting_ != 0;
}

void Warp::run_path(LaneMask ready) {
  const std::vector<Step>& code = block.launch.kernel.code;
  ready_ = ready;
  address_ = code.size();
  for_lanes(ready, [&](unsigned lane) { address_ = std::min(address_, addresses_[lane]); });
  std::size_t others = code.size();
  path_ = 0;
  for_lanes(ready, [&](unsigned lane) {
    if (addresses_[lane] == address_) path_ |= 1U << lane;
    if (addresses_[lane] != address_) others = std::min(others, addresses_[lane]);
  });

  checks::Replicas* const replicas = watcher().replicas ? &*watcher().replicas : nullptr;
  std::uint64_t count = 0;
  for (has_parted_ = false; address_ < others && !has_parted_; ++count) {
    step_ = &code[address_++];
    active = path_;
    if (step_->guard) active = lanes_where(*step_->guard) ^ (step_->runs_where_false ? path_ : 0);
    if (active == 0) continue;
    if (replicas != nullptr) {
      replicas->running_load = step_->load;
      if (step_->passes_on != 0)
        for_lanes(active,
                  [&](unsigned lane) { replicas->pass_on(thread(lane), step_->passes_on); });
    }
    step_->action(*this);
  }
  machine().instructions += count;
  for_lanes(path_, [&](unsigned lane) { addresses_[lane] = address_; });
}

void Warp::jump(LaneMask lanes, std::size_t target) {
  const bool rests = target < address_ && (polled_ & lanes) != 0;
  if (lanes == path_ && !rests && !has_parted_) {
    address_ = target;
    return;
  }
  if (rests) {
    resting_ |= lanes;
    polled_ &= ~lanes;
  }
  for_lanes(lanes, [&](unsigned lane) { addresses_[lane] = target; });
  path_ &= ~lanes;
  has_parted_ = true;
}

void Warp::release_parties() {
  watcher().leave_thread();
  while (block.rendezvous.release_party(index) != 0) {
  }
  has_parted_ |= (block.rendezvous.runnable(index) & ~resting_) != ready_;
}

void Warp::exit() {
  block.rendezvous.exit(index, active);
  release_parties();
}

void Warp::meet(const sim::Meeting& meeting) {
  block.rendezvous.meet(index, active, meeting, site());
  release_parties();
}

void Warp::arrive(sim::Arrival arrival, LaneMask voters) {
  arrival.site = site();
  arrival.place = step_;
  block.rendezvous.arrive(index, active, arrival, voters);
  block.rendezvous.count_arrival(index);
  has_parted_ = true;
}

std::pair<Region*, std::ptrdiff_t> Warp::shared_at(Bits address) {
  // An address of 0 is a shared one too, so the variables start from the second place.
  const Bits place = (address - window::shared) / window::shared_spacing - 1;
  if (place >= block.shared.size()) return {};
  return {&block.shared[place], static_cast<std::ptrdiff_t>(address % window::shared_spacing -
                                                            window::shared_spacing / 2)};
}

std::byte* Warp::own_memory(unsigned lane, Bits address, std::size_t bytes) {
  const auto holds = [&](Bits offset, std::size_t size) {
    return offset <= size && bytes <= size - offset;
  };
  const std::size_t stack_bytes = block.launch.kernel.stack_bytes;
  if (const Bits offset = address - window::local; holds(offset, stack_bytes))
    return stacks_.data() + lane * stack_bytes + offset;
  std::vector<std::byte>& parameters = block.launch.parameters;
  if (const Bits offset = address - window::parameters; holds(offset, parameters.size()))
    return parameters.data() + offset;
  fail_at(lane, address);
}

std::byte* Warp::touch(unsigned lane, Bits address, const Touch& how) {
  Region* region = machine().memory.region_near(address);
  std::ptrdiff_t offset = 0;
  if (region != nullptr) {
    offset = static_cast<std::ptrdiff_t>(address - region->address);
  } else {
    std::tie(region, offset) = shared_at(address);
  }
  // PTX does not keep a variable's type, so its first access stands in for that.
  if (region != nullptr && region->element_bytes == 0) [[unlikely]]
    region->element_bytes = region->bytes % how.element_bytes == 0 ? how.element_bytes : 1;
  if ((address & (how.alignment - 1)) != 0) [[unlikely]]
    watcher().misaligned(region, offset, thread(lane), how.alignment, line());
  if (region == nullptr) return own_memory(lane, address, how.bytes);

  const void* const code = &step_->site;
  if (how.is_signal ? watcher().signal(*region, offset, how.bytes, thread(lane), how.kind, code)
                    : watcher().access(*region, offset, how.bytes, thread(lane), how.kind, code))
    return region->start + offset;
  junk_.fill(std::byte{0xff});
  return junk_.data();
}

LaneMask Warp::skip_known_reads(const Region& region, const Values& addresses, Bits size,
                                Lanes<const std::byte*>& places) const {
  const auto [lowest, highest, misalignment] =
      vectorised([&, first = region.address, start = region.start] {
        Bits least = ~Bits{0}, most = 0, low_ones = 0;
        for (unsigned lane = 0; lane < warp_size; ++lane) {
          const Bits offset = addresses[lane] - first;
          least = std::min(least, offset);
          most = std::max(most, offset);
          low_ones |= addresses[lane];
          places[lane] = std::bit_cast<const std::byte*>(std::bit_cast<Bits>(start) + offset);
        }
        return std::tuple(least, most, low_ones & (size - 1));
      });
  const Bits last = region.bytes - size;
  const std::uint64_t launch_time = watcher().launch_time();
  if (highest <= last && misalignment == 0 && highest - lowest < 4096 &&
      region.shadow.is_crowded(lowest, highest + size, launch_time))
    return 0;

  LaneMask unchecked = 0;
  for_lanes(active, [&](unsigned lane) {
    const Bits offset = addresses[lane] - region.address;
    const bool is_known = offset <= last && (addresses[lane] & (size - 1)) == 0 &&
                          (region.shadow.is_crowded(offset, offset + size, launch_time) ||
                           watcher().has_enough_readers(region, offset, size));
    unchecked |= is_known ? 0 : 1U << lane;
  });
  return unchecked;
}

Lanes<const std::byte*> Warp::touch_all(const Values& addresses, const Touch& how) {
  Lanes<const std::byte*> places;
  const Region* const region = machine_.memory.region_near(addresses[first_lane()]);
  const LaneMask unchecked = region != nullptr && !how.is_signal && region->holds(0, how.bytes)
                                 ? skip_known_reads(*region, addresses, how.bytes, places)
                                 : active;

  // A history holds two readers, so the later lanes of a broadcast are not checked.
  const std::byte* bytes = nullptr;
  Bits last = 0;
  unsigned readers = 0;
  for_lanes(unchecked, [&](unsigned lane) {
    const Bits own = addresses[lane];
    const bool is_broadcast =
        own == last && (own & ~low_bits(32)) != window::local && !how.is_signal;
    readers = is_broadcast ? readers + 1 : 1;
    if (readers <= 2) bytes = touch(lane, last = own, how);
    places[lane] = bytes;
  });
  return places;
}

std::byte* Warp::peek(unsigned lane, Bits address, std::size_t bytes) {
  auto [region, offset] = shared_at(address);
  if (region == nullptr) region = machine().memory.region_near(address);
  if (region == nullptr) return own_memory(lane, address, bytes);
  if (region->space != Region::Space::shared)
    offset = static_cast<std::ptrdiff_t>(address - region->address);
  if (!region->holds(offset, bytes)) fail("out_of_bounds", lane, "goes outside " + region->name);
  return region->start + offset;
}

void Warp::fail_at(unsigned lane, Bits address) const {
  const auto is_near = [&](Bits start) { return address - start + (1U << 31) < Bits{3} << 31; };
  if (is_near(window::local)) fail("out_of_bounds", lane, "goes outside its own arrays");
  if (is_near(window::shared)) fail("out_of_bounds", lane, "goes outside the shared memory");
  if (address < 1U << 30) fail("out_of_bounds", lane, "follows a null pointer");
  constexpr Bits host_start = 0x5000'0000'0000, host_end = 0x8000'0000'0000;
  if (address < host_start || address >= host_end)
    fail("out_of_bounds", lane,
         fmt::format("touches {:#x}, which is near no allocation,", address));
  watcher().fail_thread(
      "host_access", thread(lane),
      fmt::format("follows a pointer at {}, but that points to the host's memory", line()));
}

void Warp::fail(const char* guard, unsigned lane, const std::string& problem) const {
  watcher().fail_thread(guard, thread(lane), fmt::format("{} at {}", problem, line()));
}

void Warp::refuse(const std::string& what) const {
  watcher().refuse(fmt::format("the simulator cannot run {}, in {} at {}. It needs a device", what,
                               block.launch.kernel.name, line()));
}

}  // namespace consistency::cuda::ptx
