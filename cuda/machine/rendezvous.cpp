#include "cuda/machine/rendezvous.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace consistency::cuda::sim {
namespace {

bool is_same_place(const Arrival& one, const Arrival& other) {
  return one.place == other.place && one.site.line == other.site.line &&
         (one.site.file == other.site.file || std::strcmp(one.site.file, other.site.file) == 0);
}

/// What a shuffle reads from a lane that takes no part, which on a device is undefined. In every
/// float type the three patterns are NaN and a huge number of each sign. NaN spoils a sum, and the
/// others spoil fmax and fmin, which ignore NaN.
std::uint64_t junk_from(unsigned lane) {
  constexpr std::uint64_t bytes[] = {0xff, 0x7b, 0xfb};
  return bytes[(lane + blockIdx.x) % 3] * 0x0101010101010101;
}

void deal(Exchange& exchange, LaneMask party, const Meeting& meeting) {
  LaneMask voters = 0;
  for_lanes(party, [&](unsigned lane) { voters |= LaneMask{exchange.sent[lane] != 0} << lane; });
  for_lanes(party, [&](unsigned lane) {
    const unsigned source = exchange.source[lane];
    const bool takes_part = ((party & exchange.mask[lane]) >> source & 1) != 0;
    exchange.received[lane] = takes_part ? exchange.sent[source] : junk_from(source);
    exchange.party[lane] = party;
    exchange.voters[lane] = voters;
  });
  if (meeting.deal != nullptr) meeting.deal(exchange, party);
}

}  // namespace

void Rendezvous::start(std::uint64_t rank, Observer* observer) {
  rank_ = rank;
  observer_ = observer;
  const auto threads = static_cast<unsigned>(blockDim.volume());
  warps_.resize((threads + warp_size - 1) / warp_size);
  for (unsigned first = 0; Warp & warp : warps_) {
    warp.live = all_lanes >> (warp_size - std::min(threads - first, warp_size));
    warp.meeting = warp.at_barrier = warp.voters = 0;
    warp.is_counted = false;
    first += warp_size;
  }
  for_lanes(barriers_in_use_, [&](unsigned barrier) { barriers_[barrier] = {}; });
  barriers_in_use_ = 0;
}

bool Rendezvous::is_over() const { return std::ranges::none_of(warps_, &Warp::live); }

void Rendezvous::meet(unsigned w, LaneMask lanes, const Meeting& meeting, Site site) {
  Warp& warp = warps_[w];
  warp.meeting |= lanes;
  for_lanes(lanes, [&](unsigned lane) {
    warp.meetings[lane] = &meeting;
    warp.arrivals[lane].site = site;
  });
}

void Rendezvous::arrive(unsigned w, LaneMask lanes, const Arrival& arrival, LaneMask voters) {
  Warp& warp = warps_[w];
  warp.at_barrier |= lanes;
  warp.voters |= voters;
  for_lanes(lanes, [&](unsigned lane) { warp.arrivals[lane] = arrival; });
}

LaneMask Rendezvous::release_party(unsigned w) {
  Warp& warp = warps_[w];
  for (LaneMask left = warp.meeting; left != 0;) {
    const unsigned first = std::countr_zero(left);
    const LaneMask mask = warp.exchange.mask[first];
    const Meeting& meeting = *warp.meetings[first];
    LaneMask party = 0;
    for_lanes(left, [&](unsigned lane) {
      if (warp.exchange.mask[lane] == mask && warp.meetings[lane] == &meeting &&
          (mask != 0 || warp.arrivals[lane].site.line == warp.arrivals[first].site.line))
        party |= 1U << lane;
    });
    left &= ~party;
    if ((mask & warp.live & ~party) != 0) continue;

    deal(warp.exchange, party, meeting);
    warp.meeting &= ~party;
    if (observer_ != nullptr && mask != 0)
      meeting.orders_memory ? observer_->sync_lanes(w, party, party == warp.live)
                            : observer_->pass_shuffle(w);
    return party;
  }
  return 0;
}

std::optional<unsigned> Rendezvous::straggler(const Warp& warp) {
  std::optional<unsigned> found;
  for_lanes(warp.at_barrier, [&](unsigned lane) {
    const Arrival &first = warp.arrivals[std::countr_zero(warp.at_barrier)],
                  &own = warp.arrivals[lane];
    if (!found && (own.barrier != first.barrier || (own.is_aligned && !is_same_place(own, first))))
      found = lane;
  });
  return found;
}

void Rendezvous::count_arrival(unsigned w) {
  Warp& warp = warps_[w];
  if (warp.is_counted || warp.live == 0 || warp.at_barrier != warp.live || straggler(warp)) return;
  const Arrival& arrival = warp.arrivals[std::countr_zero(warp.live)];
  Barrier& barrier = barriers_.at(arrival.barrier);
  barriers_in_use_ |= 1U << arrival.barrier;
  // The barrier is complete without this warp, which belongs to its next use.
  if (barrier.expected != 0 && barrier.arrived >= barrier.expected) return;
  barrier.arrived += warp_size;
  barrier.expected = arrival.expected;
  if (observer_ != nullptr && arrival.expected != 0) observer_->release(w, barrier.released);
  warp.is_counted = arrival.waits;
  if (arrival.waits) barrier.waiting |= 1U << w;
  if (!arrival.waits) warp.at_barrier = 0;
}

bool Rendezvous::release_barriers() {
  LaneMask live_warps = 0;
  for (unsigned w = 0; w < warps_.size(); ++w) {
    count_arrival(w);
    live_warps |= LaneMask{warps_[w].live != 0} << w;
  }
  bool has_released = false;
  for_lanes(barriers_in_use_,
            [&](unsigned b) { has_released |= release(barriers_[b], live_warps); });
  return has_released;
}

bool Rendezvous::release(Barrier& barrier, LaneMask live_warps) {
  const bool has_everyone = barrier.waiting == live_warps;
  // Warps that have exited count as arriving at a barrier of the whole block.
  const bool is_whole_block = barrier.expected == 0 || barrier.expected == warps() * warp_size;
  const bool is_complete = (is_whole_block && has_everyone) ||
                           (barrier.expected != 0 && barrier.arrived >= barrier.expected);
  if (barrier.arrived == 0 || !is_complete) return false;

  Votes votes;
  for_lanes(barrier.waiting, [&](unsigned w) {
    votes.in_favour += std::popcount(warps_[w].voters);
    votes.cast += std::popcount(warps_[w].live);
  });
  const bool orders_all = is_whole_block && has_everyone &&
                          barrier.arrived == std::popcount(barrier.waiting) * warp_size;
  if (observer_ != nullptr && orders_all) observer_->pass_barrier();
  for_lanes(barrier.waiting, [&](unsigned w) {
    if (observer_ != nullptr && !orders_all) observer_->acquire(w, barrier.released);
    Warp& warp = warps_[w];
    warp.at_barrier = warp.voters = 0;
    warp.is_counted = false;
    warp.votes = votes;
  });
  barrier = {};
  return true;
}

std::string Rendezvous::waiting_text(unsigned w, unsigned lane) const {
  const Warp& warp = warps_[w];
  const Arrival& arrival = warp.arrivals[lane];
  const std::string thread = place_text(w * warp_size + lane, blockDim);
  const std::string at = arrival.site.line == 0 ? "" : " at " + site_text(arrival.site);
  if ((warp.meeting >> lane & 1) != 0)
    return fmt::format("thread {} waits at a shuffle, a vote or a __syncwarp{} for the lanes {:#x}",
                       thread, at, warp.exchange.mask[lane]);
  return fmt::format(
      "thread {} waits at {}{}", thread,
      arrival.barrier == 0 ? "the barrier" : fmt::format("barrier {}", arrival.barrier), at);
}

std::string Rendezvous::deadlock_text() const {
  const auto hangs = [&](const std::string& one, const std::string& other) {
    return fmt::format("block {} hangs: {}, while {}", place_text(rank_, gridDim), one, other);
  };
  for (unsigned w = 0; w < warps_.size(); ++w) {
    const Warp& warp = warps_[w];
    if (warp.meeting != 0) {
      const unsigned lane = std::countr_zero(warp.meeting);
      const LaneMask elsewhere = warp.exchange.mask[lane] & warp.live & ~warp.meeting;
      return hangs(waiting_text(w, lane), elsewhere != 0
                                              ? waiting_text(w, std::countr_zero(elsewhere))
                                              : "some of them wait with another mask");
    }
    if (const std::optional<unsigned> lane = straggler(warp))
      return hangs(waiting_text(w, std::countr_zero(warp.at_barrier)), waiting_text(w, *lane));
  }
  const auto first_lane = [&](unsigned w) { return std::countr_zero(warps_[w].live); };
  const auto barrier_of = [&](unsigned w) { return warps_[w].arrivals[first_lane(w)].barrier; };
  const unsigned first = std::ranges::find_if(warps_, &Warp::live) - warps_.begin();
  for (unsigned w = first; w < warps_.size(); ++w) {
    if (warps_[w].live != 0 && barrier_of(w) != barrier_of(first))
      return hangs(waiting_text(first, first_lane(first)), waiting_text(w, first_lane(w)));
  }
  const Barrier& barrier = barriers_.at(barrier_of(first));
  return hangs(waiting_text(first, first_lane(first)),
               fmt::format("only {} of its {} threads come", barrier.arrived, barrier.expected));
}

}  // namespace consistency::cuda::sim
