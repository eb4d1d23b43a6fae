#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cuda/checks/ordering.hpp"
#include "cuda/checks/runtime.hpp"
#include "cuda/machine/scheduler.hpp"
#include "libconsistency/core/error.hpp"

namespace consistency::cuda::checks {

using sim::History;
using sim::Memory;
using sim::Region;

/// Checks every memory access of the simulated threads for races, out-of-bounds accesses and reads
/// of unset shared memory. A WatchedDevice owns one, and the compiler's hooks and the scheduler
/// call it. The first fault ends the process.
class Watcher final : public sim::Observer {
 public:
  /// Each must end the process.
  struct Handlers {
    std::function<void(const KernelFault&)> on_fault;
    std::function<void(const std::string&)> on_refusal;
  };

  Watcher(const Memory& memory, Handlers handlers)
      : memory_(memory), handlers_(std::move(handlers)) {}

  /// The kernel that is launched next.
  std::string kernel = "a kernel";
  std::size_t static_shared_limit = shared_bytes;
  /// The kernel's arguments that point to the host's stack or heap.
  std::vector<const void*> host_arguments;

  void access(const void* address, std::size_t size, Access::Kind kind, const void* code);
  void signal(const void* address, std::size_t size, Access::Kind kind, const void* code);
  [[noreturn]] void misaligned(const void* address, std::size_t alignment, const std::string& line);
  [[noreturn]] void fail(const std::string& guard, const std::string& message) const;
  /// For what the simulator cannot run.
  [[noreturn]] void refuse(const std::string& reason) const;
  bool is_in_kernel() const { return is_in_kernel_; }

  void start_launch() override;
  void start_block(std::uint64_t rank) override;
  void leave_thread() override;
  void pass_barrier() override;
  void sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp) override;
  void end_block() override;

 private:
  /// An access, with the place that it touches.
  struct Touch {
    const Region* region;
    std::ptrdiff_t offset;
    Access access;
  };

  /// A write that races. It is harmless if it leaves the bytes as they were.
  struct RacingWrite {
    Touch touch;
    Access rival;
    std::vector<std::byte> before;
  };

  void check_bounds(Region& region, const Touch& touch, std::size_t size);
  void read(History& history, const Touch& touch, bool is_first_granule);
  void write(History& history, const Touch& touch, std::size_t size);
  bool is_live(const Region& region, const Access& earlier) const;
  bool races(const Touch& touch, const Access& earlier) const;
  void report_unset_read() const;
  [[noreturn]] void report_race(const Touch& touch, const Access& rival) const;
  [[noreturn]] void report(const std::string& guard, const Touch& touch,
                           const std::string& problem) const;

  const Memory& memory_;
  Handlers handlers_;
  HappensBefore ordering_;
  bool is_in_kernel_ = false;
  std::uint64_t launches_ = 0;
  std::size_t static_shared_bytes_ = 0;
  std::optional<RacingWrite> racing_write_;
  /// A read of unset shared memory. It is reported only at the next barrier or the block's end,
  /// since a write before then makes it a race instead.
  std::optional<Touch> unset_read_;
};

/// The line of the user's file that the return address `code` belongs to, as "softmax.cu:41".
std::string source_line(const void* code);

}  // namespace consistency::cuda::checks
