#include "cuda/machine/scheduler.hpp"

#include <deque>
#include <vector>

#include "cuda/machine/fiber.hpp"
#include "cuda/machine/rendezvous.hpp"

namespace consistency::cuda::sim {
namespace {

/// Runs the CUDA threads of one launch at a time, on fibers. Each host thread has its own. A fiber
/// runs threads back to back until one must wait, and another fiber then takes over the rest. So a
/// kernel without barriers is a plain loop on a single fiber.
class Scheduler {
 public:
  void run_grid(Dim3 grid, Dim3 block, ThreadBody body, Observer* observer) {
    const std::vector<std::uint64_t> ranks = start_grid(grid, block, observer);
    observer_ = observer;
    body_ = body;
    threads_.resize(block.volume());
    for (unsigned rank = 0; rank < threads_.size(); ++rank) {
      threads_[rank] = {rank, coordinates(rank, block)};
    }
    for (const std::uint64_t rank : ranks) {
      blockIdx = coordinates(rank, grid);
      if (observer_ != nullptr) observer_->enter_block(rank);
      rendezvous_.start(rank, observer_);
      run_block();
      if (observer_ != nullptr) observer_->end_block();
    }
  }

  unsigned current_thread() const { return current_->rank; }

  unsigned wait_for_block(Site site, bool vote) {
    Thread& self = *current_;
    rendezvous_.arrive(self.warp(), self.bit(), {.site = site}, vote ? self.bit() : 0);
    at_barrier_.push_back(&self);
    wait();
    return rendezvous_.votes(self.warp()).in_favour;
  }

  const Exchange& meet_in_warp(LaneMask mask, std::uint64_t bits, int source, Site site = {"", 0}) {
    static constexpr Meeting any{nullptr, true};
    const Thread& self = *current_;
    Exchange& exchange = rendezvous_.exchange(self.warp());
    const unsigned lane = self.rank % warp_size;
    exchange.mask[lane] = mask;
    exchange.sent[lane] = bits;
    exchange.source[lane] = source;
    rendezvous_.meet(self.warp(), self.bit(), any, site);
    wait();
    return exchange;
  }

 private:
  struct Thread {
    unsigned rank = 0;
    Dim3 index = {};
    Fiber* fiber = nullptr;

    unsigned warp() const { return rank / warp_size; }
    LaneMask bit() const { return 1U << rank % warp_size; }
  };

  /// Thrown inside a deadlocked thread, to unwind its stack.
  struct Abandoned {};

  void run_block() {
    for (Thread& thread : threads_) unstarted_.push_back(&thread);
    shuffler().shuffle(unstarted_);
    while (!unstarted_.empty()) idle_fiber().resume();

    // Every live thread is now waiting. Warps go first, so some run ahead, as on a device.
    while (release_warps() || release_barrier()) {
      shuffler().shuffle(ready_);
      for (Thread* thread : ready_) thread->fiber->resume();
      ready_.clear();
    }
    if (!rendezvous_.is_over()) abandon_block();
  }

  Fiber& idle_fiber() {
    if (idle_.empty()) return fibers_.emplace_back([this](Fiber& self) { run_threads(self); });
    Fiber& fiber = *idle_.back();
    idle_.pop_back();
    return fiber;
  }

  void run_threads(Fiber& fiber) {
    while (!unstarted_.empty()) {
      Thread& thread = *unstarted_.back();
      unstarted_.pop_back();
      thread.fiber = &fiber;
      enter(thread);
      try {
        body_.run(body_.closure);
      } catch (const Abandoned&) {
        // Its block's fault is reported by abandon_block.
      }
      if (observer_ != nullptr) observer_->leave_thread();
      rendezvous_.exit(thread.warp(), thread.bit());
    }
    idle_.push_back(&fiber);
  }

  void enter(Thread& thread) {
    current_ = &thread;
    threadIdx = thread.index;
  }

  void wait() {
    Thread& self = *current_;
    if (observer_ != nullptr) observer_->leave_thread();
    self.fiber->suspend();
    enter(self);
    if (abandoning_) throw Abandoned{};
  }

  bool release_warps() {
    for (unsigned w = 0; w < rendezvous_.warps(); ++w) {
      while (const LaneMask party = rendezvous_.release_party(w))
        for_lanes(party, [&](unsigned lane) { ready_.push_back(&threads_[w * warp_size + lane]); });
    }
    return !ready_.empty();
  }

  bool release_barrier() {
    if (at_barrier_.empty() || !rendezvous_.release_barriers()) return false;
    ready_.swap(at_barrier_);
    return true;
  }

  [[noreturn]] void abandon_block() {
    const std::string problem = rendezvous_.deadlock_text();
    abandoning_ = true;
    for (const Thread& thread : threads_) {
      if ((rendezvous_.live(thread.warp()) & thread.bit()) != 0) thread.fiber->resume();
    }
    abandoning_ = false;
    at_barrier_.clear();
    throw_fault("divergent_barrier", problem);
  }

  Observer* observer_ = nullptr;
  Rendezvous rendezvous_;
  ThreadBody body_{};
  std::vector<Thread> threads_;
  std::vector<Thread*> unstarted_, at_barrier_, ready_;
  Thread* current_ = nullptr;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  bool abandoning_ = false;
};

thread_local Scheduler scheduler;

}  // namespace

void run_grid(Dim3 grid, Dim3 block, ThreadBody body, Observer* observer) {
  scheduler.run_grid(grid, block, body, observer);
}

unsigned current_thread() { return scheduler.current_thread(); }
unsigned wait_for_block(Site site, bool vote) { return scheduler.wait_for_block(site, vote); }

std::uint64_t exchange_in_warp(unsigned mask, std::uint64_t bits, int source) {
  const int lane = current_lane();
  return scheduler.meet_in_warp(mask, bits, source).received[lane];
}

unsigned vote_in_warp(unsigned mask, bool vote) {
  const int lane = current_lane();
  return scheduler.meet_in_warp(mask, vote ? 1 : 0, 0).voters[lane];
}

unsigned active_lanes(Site site) {
  const int lane = current_lane();
  return scheduler.meet_in_warp(0, 1, 0, site).voters[lane];
}

bool fuses_multiply_add() {
#ifdef __x86_64__
  return __builtin_cpu_supports("fma");
#else
  return true;
#endif
}

}  // namespace consistency::cuda::sim
