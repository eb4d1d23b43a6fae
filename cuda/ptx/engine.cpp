#include "cuda/ptx/engine.hpp"

#include <fmt/format.h>

#include <cstring>
#include <numeric>

namespace consistency::cuda::ptx {
namespace {

void check_limits(const Launch& launch) {
  const Kernel& kernel = launch.kernel;
  const auto refuse = [](const std::string& reason) {
    sim::throw_fault("invalid_launch", "a device would refuse it: " + reason);
  };
  const std::size_t threads = launch.block.volume(), most = kernel.syntax->max_threads,
                    required = kernel.syntax->required_threads;
  if (most != 0 && threads > most)
    refuse(fmt::format("its blocks have {} threads, and its __launch_bounds__ allow {}", threads,
                       most));
  if (required != 0 && threads != required)
    refuse(
        fmt::format("its blocks have {} threads, and it was compiled for {}", threads, required));
  constexpr std::size_t usual = Architecture::usual_shared_bytes;
  if (kernel.static_shared_bytes > usual)
    refuse(fmt::format("its __shared__ variables take {} bytes, and there is room for {}",
                       kernel.static_shared_bytes, usual));
  const std::size_t allowed = kernel.allowed_dynamic_shared();
  const Architecture& architecture = launch.machine.architecture;
  if (launch.dynamic_shared_bytes > allowed)
    refuse(fmt::format(
        "it asks for {} bytes of shared memory, and may have {}. cudaFuncSetAttribute raises that "
        "for one kernel, on {} up to {}",
        launch.dynamic_shared_bytes, allowed, architecture.name(),
        architecture.max_shared_bytes - kernel.static_shared_bytes));
}

/// Runs blocks one at a time, in the seed's order. One that only polls is waiting for another, so
/// it stays resident and gives way: to the lowest that has not started, since a device starts them
/// in that order, and to the other residents.
class GridRunner {
 public:
  explicit GridRunner(Launch& launch)
      : launch_(launch),
        watcher_(launch.machine.watcher),
        ranks_(sim::start_grid(launch.grid, launch.block, &watcher_)),
        has_started_(ranks_.size()),
        order_((launch.block.volume() + warp_size - 1) / warp_size) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  void run() {
    for (const std::uint64_t rank : ranks_) {
      if (!has_started_[rank]) start(rank);
      while (!resident_.empty()) take_turn();
    }
  }

 private:
  void start(std::uint64_t rank) {
    has_started_[rank] = true;
    resident_.push_front(spare_ ? std::move(spare_) : std::make_unique<Block>(launch_));
    resident_.front()->start(rank);
  }

  void take_turn() {
    std::unique_ptr<Block> block = std::move(resident_.front());
    resident_.pop_front();
    sim::blockIdx = block->index;
    watcher_.enter_block(block->rank);
    if (run_while_busy(*block)) {
      watcher_.end_block();
      spare_ = std::move(block);
      launch_.idle_polls = 0;
      return;
    }
    resident_.push_back(std::move(block));
    while (lowest_ < ranks_.size() && has_started_[lowest_]) ++lowest_;
    if (lowest_ < ranks_.size() && resident_.size() < Architecture::max_resident_blocks)
      start(lowest_);
  }

  /// Returns whether the block is over.
  bool run_while_busy(Block& block) {
    constexpr std::uint64_t patience = 16, longest_turn = 1 << 12, hopeless = 1 << 20;
    for (std::uint64_t polls = 0; !block.rendezvous.is_over();) {
      sim::shuffler().shuffle(order_);
      const Warp* polling = nullptr;
      for (const unsigned w : order_) {
        if (block.warps[w].run()) polling = &block.warps[w];
      }
      const bool has_released = block.rendezvous.release_barriers();
      if (polling == nullptr) {
        if (!has_released && !block.rendezvous.is_over() && !can_run(block))
          sim::throw_fault("divergent_barrier", block.rendezvous.deadlock_text());
        continue;
      }
      if (++launch_.idle_polls > hopeless)
        polling->fail("hung", polling->first_lane() % warp_size,
                      "waits for memory that no thread will change, in the loop");
      ++polls;
      if (polls > longest_turn || (polls > patience && launch_.idle_polls > patience)) return false;
    }
    return true;
  }

  static bool can_run(const Block& block) {
    return std::ranges::any_of(
        block.warps, [&](const Warp& warp) { return block.rendezvous.runnable(warp.index) != 0; });
  }

  Launch& launch_;
  checks::Watcher& watcher_;
  std::vector<std::uint64_t> ranks_;
  std::vector<bool> has_started_;
  std::uint64_t lowest_ = 0;
  std::vector<unsigned> order_;
  std::deque<std::unique_ptr<Block>> resident_;
  std::unique_ptr<Block> spare_;
};

}  // namespace

std::vector<std::byte> pack_parameters(const Kernel& kernel, void* const* arguments) {
  std::vector<std::byte> bytes(kernel.parameter_bytes);
  for (const auto& [offset, size] : kernel.parameters)
    std::memcpy(bytes.data() + offset, *arguments++, size);
  return bytes;
}

void run_grid(Launch launch, const std::function<std::string()>& site) {
  checks::Watcher& watcher = launch.machine.watcher;
  watcher.kernel = launch.kernel.name;
  watcher.replicas = launch.kernel.has_replicas ? std::optional(checks::Replicas()) : std::nullopt;
  watcher.line_of = [](const void* code) {
    return sim::site_text(*static_cast<const sim::Site*>(code));
  };
  checks::Streams::Work& work = watcher.streams.current();
  work.first_time = watcher.tick();
  try {
    GridRunner runner(launch);
    check_limits(launch);
    runner.run();
  } catch (const sim::LaunchFault& fault) {
    watcher.fail(fault.guard, fmt::format("in {}, launched at {}, {}", launch.kernel.name, site(),
                                          fault.what()));
  }
  work.last_time = watcher.tick();
}

}  // namespace consistency::cuda::ptx
