#include "cuda/ptx/instructions/memory.hpp"
#include "cuda/ptx/instructions/warps.hpp"

namespace consistency::cuda::ptx {
namespace {

void receive_votes(Instruction& in) {
  const std::string_view how = in.take_any({"popc", "and", "or"});
  in.type();
  in.then([how, to = in.result()](Warp& warp) {
    const auto [in_favour, cast] = warp.block.rendezvous.votes(warp.index);
    const bool is_carried = how == "and" ? in_favour == cast : in_favour > 0;
    const Bits result = how == "popc" ? in_favour : Bits{is_carried};
    warp.assign(to, [&](unsigned) { return result; });
  });
}

/// bar and barrier.
void named_barrier(Instruction& in) {
  if (in.take("warp")) return sync_warp(in);
  in.take("cta");
  const bool is_aligned = in.take("aligned") || in.opcode() == "bar";
  const std::string_view kind = in.take_any({"sync", "arrive", "red"});
  Instruction::require(!kind.empty());
  const bool reduces = kind == "red";
  const std::size_t first = reduces ? 1 : 0;
  const Source number = in.source(first, b32);
  const Source count =
      in.source(in.operand_count() > 2 * first + 1 ? in.operand(first + 1) : Operand{}, b32);
  const Source vote = in.source(reduces ? in.operand(in.operand_count() - 1) : Operand{}, pred);
  in.then([=, waits = kind != "arrive"](Warp& warp) {
    const unsigned lane = warp.first_lane();
    const auto barrier = static_cast<unsigned>(number.in(warp)[lane]),
               expected = static_cast<unsigned>(count.in(warp)[lane]);
    if (barrier >= sim::Rendezvous::barrier_count || expected % warp_size != 0)
      warp.fail("divergent_barrier", lane,
                "names a barrier over 15, or a count that is no multiple of 32,");
    warp.arrive({barrier, expected, waits, is_aligned}, warp.lanes_where(vote.place));
  });
  if (reduces) receive_votes(in);
}

Mbarrier& mbarrier_at(Warp& warp, unsigned lane, const Address& address) {
  const auto found = warp.block.mbarriers.find(address.of(warp, lane));
  if (found == warp.block.mbarriers.end())
    warp.fail("unset_shared_memory", lane, "uses an mbarrier that is not initialised");
  return found->second;
}

/// Gives the phase that the arrival belongs to.
Bits arrive_on(Warp& warp, unsigned lane, Mbarrier& barrier, Bits count) {
  if (count > barrier.pending)
    warp.fail("divergent_barrier", lane, "arrives on an mbarrier more often than it expects");
  warp.watcher().release(warp.index, barrier.arrived);
  warp.note_change();
  barrier.pending -= count;
  if (barrier.pending > 0) return barrier.phase;
  barrier.pending = barrier.expected;
  barrier.completed = barrier.arrived;
  return barrier.phase++;
}

void initialise_mbarrier(Instruction& in, Space space) {
  in.then([address = in.address(0, space), count = in.source(1, b32)](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      const Bits at = address.of(warp, lane), expected = count.in(warp)[lane];
      warp.touch(lane, at, {8, Access::Kind::write, 8});
      warp.block.mbarriers[at] = {expected, expected};
    });
  });
}

void arrive_on_mbarrier(Instruction& in, Space space, bool drops) {
  in.take("noComplete");
  const Source count = in.source(in.operand_count() > 2 ? in.operand(2) : Operand{.value = 1}, b32);
  in.then([=, to = in.result(), address = in.address(1, space)](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      Mbarrier& barrier = mbarrier_at(warp, lane, address);
      const Bits arrivals = count.in(warp)[lane];
      if (drops) barrier.expected -= arrivals;
      warp[to][lane] = arrive_on(warp, lane, barrier, arrivals);
    });
  });
}

void test_mbarrier(Instruction& in, Space space) {
  const bool has_parity = in.take("parity");
  in.then([=, to = in.result(), address = in.address(1, space),
           phase = in.source(2, has_parity ? b32 : b64)](Warp& warp) {
    warp.note_poll();
    for_lanes(warp.active, [&](unsigned lane) {
      const Mbarrier& barrier = mbarrier_at(warp, lane, address);
      const Bits is_over = (barrier.phase ^ phase.in(warp)[lane]) & 1;
      if (is_over != 0) warp.watcher().acquire(warp.index, barrier.completed);
      warp[to][lane] = is_over;
    });
  });
}

void mbarrier(Instruction& in) {
  take_ordering(in);
  in.take("b64");
  const Space space = in.space();
  const std::string_view what =
      in.take_any({"init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait"});
  Instruction::require(!what.empty());
  if (what == "init") return initialise_mbarrier(in, space);
  if (what.starts_with("arrive")) return arrive_on_mbarrier(in, space, what == "arrive_drop");
  if (what.ends_with("wait")) return test_mbarrier(in, space);
  in.then([address = in.address(0, space)](Warp& warp) {
    for_lanes(warp.active,
              [&](unsigned lane) { warp.block.mbarriers.erase(address.of(warp, lane)); });
  });
}

}  // namespace

void arrive_after_copies(Instruction& in) {
  Instruction::require(in.take("arrive") && in.take("b64"));
  const Bits count = in.take("noinc") ? 1 : 0;
  in.then([count, address = in.address(0, in.space())](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      complete_copies(warp, lane, -1);
      arrive_on(warp, lane, mbarrier_at(warp, lane, address), count);
    });
  });
}

Decoders barrier_instructions() {
  return {{"bar", named_barrier}, {"barrier", named_barrier}, {"mbarrier", mbarrier}};
}

}  // namespace consistency::cuda::ptx
