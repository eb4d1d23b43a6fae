#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "cuda/checks/ordering.hpp"
#include "cuda/checks/replicas.hpp"
#include "cuda/checks/streams.hpp"
#include "cuda/machine/memory.hpp"
#include "libconsistency/core/error.hpp"

namespace consistency::cuda::checks {

using sim::History;
using sim::Memory;
using sim::Region;

/// Whether a file came with a compiler, a library or this program, so that its lines help nobody.
bool is_library_path(std::string_view path);
/// The line of the user's file that the return address `code` belongs to, as "softmax.cu:41".
std::string source_line(const void* code);

/// Checks every memory access of the simulated threads: for races within a launch and between
/// streams, for its bounds, and for reads of unset memory. The PTX engine calls it, or for a
/// translated kernel the compiler's hooks. The first fault ends the run, unless it is waived.
class Watcher final : public sim::Observer {
 public:
  /// Neither may return.
  struct Handlers {
    std::function<void(const KernelFault&)> on_fault;
    std::function<void(const std::string&)> on_refusal;
  };

  /// It takes the waivers from $CONSISTENCY_WAIVE: "GUARD@FILE:LINE", one a line.
  explicit Watcher(Handlers handlers);

  /// The kernel that is launched next.
  std::string kernel = "a kernel";
  /// What an access's `code` stands for.
  std::string (*line_of)(const void* code) = source_line;
  Streams streams;
  std::optional<Replicas> replicas;  ///< For a kernel of Triton's.
  /// What the report is to say, though nothing failed.
  std::set<std::string> notes;
  void forget_notes() {
    notes.clear();
    passed_over_.clear();
  }

  /// Called just before the access. False if it is out of bounds, and a read that is waived.
  bool access(Region& region, std::ptrdiff_t offset, std::size_t size, unsigned thread,
              Access::Kind kind, const void* code);
  /// Whether another read would tell nothing new: no thread has written it in this launch, and two
  /// warps have read it since their block's last barrier.
  bool has_enough_readers(const Region& region, std::size_t offset, std::size_t size) const {
    const History* const history = region.shadow.history_of(offset, size);
    return history != nullptr && !replicas && !ordering_.is_in_this_launch(history->write) &&
           ordering_.is_since_barrier(history->read) &&
           ordering_.is_since_barrier(history->other_read) &&
           history->read.thread / sim::warp_size != history->other_read.thread / sim::warp_size;
  }
  /// As `access`, for an atomic or volatile integer, through which threads may hand work over.
  bool signal(Region& region, std::ptrdiff_t offset, std::size_t size, unsigned thread,
              Access::Kind kind, const void* code);
  /// For one that has no history, and so may follow any other.
  void signal_unwatched(unsigned thread) { ordering_.signal(thread, true, true); }
  /// The thread has waited for its `cp.async` to here.
  void complete_copy(Region& region, std::size_t offset, std::size_t size, unsigned thread);
  /// One side of the copy or fill that `streams` has in hand.
  void transfer(Region& region, std::ptrdiff_t offset, std::size_t bytes, bool is_written);

  /// `region` is null for a thread's own memory.
  [[noreturn]] void misaligned(const Region* region, std::ptrdiff_t offset, unsigned thread,
                               std::size_t alignment, const std::string& line) const;
  /// `problem` continues "in the kernel, thread 3 of block 1".
  [[noreturn]] void fail_thread(const std::string& guard, unsigned thread,
                                const std::string& problem) const;
  [[noreturn]] void fail(const std::string& guard, const std::string& message) const;
  /// For what the simulator cannot run.
  [[noreturn]] void refuse(const std::string& reason) const;
  bool is_in_kernel() const { return is_in_kernel_; }

  void start_launch() override;
  void enter_block(std::uint64_t rank) override;
  void leave_thread() override;
  void pass_barrier() override;
  void release(unsigned warp, sim::WarpClocks& barrier) override;
  void acquire(unsigned warp, const sim::WarpClocks& barrier) override;
  void sync_lanes(unsigned warp, unsigned lanes, bool is_whole_warp) override;
  void pass_shuffle(unsigned warp) override;
  void end_block() override;
  std::uint64_t launch_time() const { return ordering_.launch_time(); }
  /// A logical time that is later than every access so far.
  std::uint64_t tick() { return ordering_.tick(); }

 private:
  /// An access, with the place that it touches.
  struct Touch {
    Region* region;
    std::ptrdiff_t offset;
    Access access;
  };

  /// A write that races. It is harmless if it leaves the bytes as they were.
  struct RacingWrite {
    Touch touch;
    Access rival;
    std::vector<std::byte> before;
  };

  void read(History& history, const Touch& touch, bool is_first_granule);
  void write(History& history, const Touch& touch, std::size_t size);
  bool is_live(const Region& region, const Access& earlier) const;
  bool is_unset(const History& history, const Touch& touch) const;
  bool races(const Touch& touch, const Access& earlier) const;
  void check_streams(const Touch& touch, std::size_t size);
  const Streams::Work* concurrent_launch(const History& history, bool is_written) const;
  std::string stream_race_text(const Streams::Work& rival) const;

  void report_bounds(const Touch& touch);
  void report_unset(const Touch& touch);
  void report_unset_shared();
  void consider_race(const Touch& touch, const Access& rival);
  void report_race(const Touch& touch, const Access& rival);
  /// Returns only if the guard is waived at the line of either access.
  template <class Problem>
  void report(const char* guard, const Touch& touch, const void* rival_code,
              const Problem& problem);
  [[noreturn]] void end_with(const KernelFault& fault) const;

  Handlers handlers_;
  HappensBefore ordering_;
  bool is_in_kernel_ = false;
  std::set<std::string> waivers_;
  /// What was waived or warned of, since finding a line can be slow.
  std::set<std::tuple<const char*, const void*, const void*>> passed_over_;
  std::optional<RacingWrite> racing_write_;
  /// A read of unset shared memory. It is reported only at the next barrier or the block's end,
  /// since a write before then makes it a race instead.
  std::optional<Touch> unset_read_;
};

}  // namespace consistency::cuda::checks
