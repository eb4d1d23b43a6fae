#pragma once

#include <optional>

#include "cuda/machine/grid.hpp"

namespace consistency::cuda::sim {

/// What the lanes of one warp pass to each other when they meet.
struct Exchange {
  Lanes<LaneMask> mask;  ///< Whom each waits for. With 0, whichever lanes are at the same line.
  Lanes<std::uint64_t> sent;
  Lanes<unsigned> source;

  Lanes<std::uint64_t> received;
  Lanes<LaneMask> party;
  Lanes<LaneMask> voters;  ///< Those of the party that sent something other than 0.
};

/// One kind of meeting. Lanes meet only lanes that came for the same kind.
struct Meeting {
  /// Fills in `received`. Without it, each lane receives what its source sent.
  void (*deal)(Exchange& exchange, LaneMask party);
  bool orders_memory;
};

struct Arrival {
  unsigned barrier = 0;
  unsigned expected = 0;  ///< In threads. With 0, all that have not exited.
  bool waits = true;
  bool is_aligned = true;  ///< A warp's lanes must all come from one place, as for __syncthreads.
  Site site = {"", 0};
  const void* place = nullptr;  ///< Tells two places on one line apart.
};

/// Who waits for whom in one block: at shuffles, votes and the 16 barriers. It decides which lanes
/// may go on, and leaves running them to the fibers or to the PTX engine.
class Rendezvous {
 public:
  static constexpr unsigned barrier_count = 16;

  void start(std::uint64_t rank, Observer* observer);

  unsigned warps() const { return warps_.size(); }
  LaneMask live(unsigned warp) const { return warps_[warp].live; }
  LaneMask runnable(unsigned w) const {
    return warps_[w].live & ~warps_[w].meeting & ~warps_[w].at_barrier;
  }
  bool is_over() const;
  Exchange& exchange(unsigned warp) { return warps_[warp].exchange; }

  void exit(unsigned warp, LaneMask lanes) { warps_[warp].live &= ~lanes; }
  /// The lanes have filled in their part of the exchange.
  void meet(unsigned warp, LaneMask lanes, const Meeting& meeting, Site site);
  void arrive(unsigned warp, LaneMask lanes, const Arrival& arrival, LaneMask voters);

  /// Lets one party go on whose lanes have all come, and gives them. 0 if there is none.
  LaneMask release_party(unsigned warp);
  /// Counts the warp in, if all its lanes are at a barrier.
  void count_arrival(unsigned warp);
  /// Whether any barrier was complete.
  bool release_barriers();

  struct Votes {
    unsigned in_favour = 0, cast = 0;
  };
  /// At the last barrier that the warp passed.
  Votes votes(unsigned warp) const { return warps_[warp].votes; }

  /// For when nothing can go on.
  std::string deadlock_text() const;

 private:
  struct Warp {
    LaneMask live = 0, meeting = 0, at_barrier = 0, voters = 0;
    bool is_counted = false;
    Votes votes = {};
    Lanes<const Meeting*> meetings;
    Lanes<Arrival> arrivals;
    Exchange exchange;
  };

  struct Barrier {
    LaneMask waiting = 0;  ///< Warps.
    unsigned arrived = 0;  ///< In threads, with each warp as 32.
    unsigned expected = 0;
    WarpClocks released = {};
  };

  /// A lane at a barrier that is not the one of its warp's first lane.
  static std::optional<unsigned> straggler(const Warp& warp);
  bool release(Barrier& barrier, LaneMask live_warps);
  std::string waiting_text(unsigned warp, unsigned lane) const;

  std::uint64_t rank_ = 0;
  Observer* observer_ = nullptr;
  std::vector<Warp> warps_;
  std::array<Barrier, barrier_count> barriers_;
  LaneMask barriers_in_use_ = 0;
};

}  // namespace consistency::cuda::sim
