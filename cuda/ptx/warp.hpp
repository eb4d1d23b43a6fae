#pragma once

#include <span>

#include "cuda/machine/rendezvous.hpp"
#include "cuda/ptx/kernel.hpp"

namespace consistency::cuda::ptx {

using sim::Access;
using sim::Region;

/// One launch's arguments, and what its blocks share.
struct Launch {
  Machine& machine;
  const Kernel& kernel;
  sim::Dim3 grid, block;
  std::size_t dynamic_shared_bytes;
  std::vector<std::byte> parameters;
  Bits grid_barrier = 0;         ///< The address of what cooperative groups need to sync the grid.
  std::uint64_t idle_polls = 0;  ///< Since any thread last changed memory.
};

struct Mbarrier {
  Bits expected = 0, pending = 0, phase = 0;
  sim::WarpClocks arrived = {}, completed = {};
};

/// One resident block: its warps, its shared memory and its barriers. A launch uses it again for
/// later blocks.
struct Block {
  explicit Block(Launch& owner);
  void start(std::uint64_t number);

  Launch& launch;
  std::uint64_t rank = 0;
  sim::Dim3 index;
  sim::Rendezvous rendezvous;
  std::vector<Warp> warps;
  std::vector<std::byte> shared_bytes;
  std::vector<Region> shared;
  std::map<Bits, Mbarrier> mbarriers;
};

/// How one instruction touches memory.
struct Touch {
  unsigned bytes = 0;
  Access::Kind kind = Access::Kind::read;
  unsigned element_bytes = 1;
  bool is_signal = false;  ///< Threads may hand work over through it.
  unsigned alignment = bytes;
};

/// 32 threads with their registers. Each lane has its own program counter. Those with the lowest
/// run together, which brings them back together after a branch.
class Warp {
 public:
  /// A `cp.async` that its thread has not waited for.
  struct Copy {
    Bits address;
    unsigned bytes;
    unsigned group;
  };

  struct Frame {
    std::size_t return_address;
    const Routine* callee;
    const std::vector<Parameter>* results;  ///< Where the caller wants them.
    Bits caller_frame;
    std::vector<Bits> saved;  ///< The callee's registers, if it was running already.
  };

  /// What only some instructions need to keep of one lane.
  struct Thread {
    std::vector<Frame> calls;
    std::vector<Copy> copies;
    unsigned committed_groups = 0;
  };

  Warp(Block& owner, unsigned number);
  void start();
  /// Runs until each lane has exited, waits, or has polled in vain. Returns whether any polled.
  bool run();

  Block& block;
  const unsigned index;
  LaneMask active = 0;  ///< The lanes that the current step applies to.
  Lanes<Thread> threads;

  Machine& machine() const { return machine_; }
  checks::Watcher& watcher() const { return machine().watcher; }
  unsigned thread(unsigned lane) const { return index * warp_size + lane; }
  unsigned first_lane() const { return std::countr_zero(active); }
  sim::Site site() const { return step_->site; }
  std::string line() const { return sim::site_text(site()); }

  Values& operator[](Register place) { return origin_[static_cast<int>(place)]; }
  /// The active lanes in which a predicate is true.
  LaneMask lanes_where(Register predicate);

  template <class Value>
  void assign(Register place, const Value& value) {
    Values& values = (*this)[place];
    if (active != all_lanes)
      return for_lanes(active, [&](unsigned lane) { values[lane] = value(lane); });
    Values results;
    for (unsigned lane = 0; lane < warp_size; ++lane) results[lane] = value(lane);
    values = results;
  }

  /// The bytes at a generic address, after the checks. They are valid until the next call.
  std::byte* touch(unsigned lane, Bits address, const Touch& how);
  /// The same for a read by each active lane.
  [[gnu::noinline]] Lanes<const std::byte*> touch_all(const Values& addresses, const Touch& how);
  /// As `touch`, without the checks for races.
  std::byte* peek(unsigned lane, Bits address, std::size_t bytes);
  /// The shared variable that a generic address lies near, and its offset there.
  std::pair<Region*, std::ptrdiff_t> shared_at(Bits address);
  void note_change() { block.launch.idle_polls = 0; }
  /// The next backward branch may be that of a loop that waits for another thread.
  void note_poll() { polled_ |= active; }

  std::size_t next_address() const { return address_; }
  void jump(LaneMask lanes, std::size_t target);
  void exit();
  /// The active lanes have filled in their part of the exchange. They run the next step once all
  /// have.
  void meet(const sim::Meeting& meeting);
  void arrive(sim::Arrival arrival, LaneMask voters);
  sim::Exchange& exchange() const { return block.rendezvous.exchange(index); }

  /// `problem` continues "in the kernel, thread 3 of block 1", and the line follows it.
  [[noreturn]] void fail(const char* guard, unsigned lane, const std::string& problem) const;
  [[noreturn]] void refuse(const std::string& what) const;

 private:
  void run_path(LaneMask ready);
  void release_parties();
  /// Gives the active lanes whose reads must be checked, and sets the places of the others.
  LaneMask skip_known_reads(const Region& region, const Values& addresses, Bits size,
                            Lanes<const std::byte*>& places) const;
  std::byte* own_memory(unsigned lane, Bits address, std::size_t bytes);
  [[noreturn]] void fail_at(unsigned lane, Bits address) const;

  Machine& machine_;
  std::vector<Values> registers_;
  Values* origin_;
  std::vector<std::byte> stacks_;
  Lanes<std::size_t> addresses_{};
  std::array<std::byte, 32> junk_{};  ///< What a waived read gets.

  // The lanes that are running together.
  LaneMask path_ = 0;
  std::size_t address_ = 0;
  const Step* step_ = nullptr;
  bool has_parted_ = false;
  LaneMask ready_ = 0, polled_ = 0, resting_ = 0;
};

}  // namespace consistency::cuda::ptx
