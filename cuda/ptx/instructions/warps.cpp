#include "cuda/ptx/instructions/warps.hpp"

#include "cuda/ptx/instructions/integers.hpp"

namespace consistency::cuda::ptx {
namespace {

using sim::Exchange;
using sim::Meeting;

constexpr Meeting for_shuffle{nullptr, false}, for_vote{nullptr, false},
    for_matrices{nullptr, false}, for_syncwarp{nullptr, true};

/// Adds the step in which each lane sends a value and waits for the lanes of its mask.
void send(Instruction& in, const Meeting& meeting, Source value, Source mask) {
  in.then([=, &meeting](Warp& warp) {
    Exchange& exchange = warp.exchange();
    for_lanes(warp.active, [&](unsigned lane) {
      exchange.sent[lane] = value.in(warp)[lane];
      exchange.mask[lane] = mask.in(warp)[lane];
      if (&meeting != &for_shuffle) exchange.source[lane] = lane;
    });
    warp.meet(meeting);
  });
}

template <class Take>
void receive(Instruction& in, Register to, Take take) {
  in.then([=](Warp& warp) {
    warp.assign(to, [&](unsigned lane) { return Bits{take(warp.exchange(), lane)}; });
  });
}

Bits received(const Exchange& exchange, unsigned lane) { return exchange.received[lane]; }

/// The lane to read, or nothing where that lies outside the segment.
std::optional<unsigned> shuffle_source(char mode, int lane, Bits b, Bits c) {
  const int given = static_cast<int>(b & 31), segment = static_cast<int>(c >> 8 & 31);
  const int first = lane & segment, edge = first | (static_cast<int>(c & 31) & ~segment);
  const int source = mode == 'u'   ? lane - given
                     : mode == 'd' ? lane + given
                     : mode == 'b' ? lane ^ given
                                   : first | (given & ~segment);
  return (mode == 'u' ? source >= edge : source <= edge) ? std::optional<unsigned>(source)
                                                         : std::nullopt;
}

void shuffle(Instruction& in) {
  const std::string_view mode = in.take_any({"up", "down", "bfly", "idx"});
  const std::vector<Register> to = in.results();
  Instruction::require(in.take("sync") && in.take("b32") && !mode.empty() && !to.empty());
  const Register is_valid = in.linker.temporary();
  in.then([=, b = in.source(2, b32), c = in.source(3, b32)](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      const std::optional<unsigned> source =
          shuffle_source(mode.front(), static_cast<int>(lane), b.in(warp)[lane], c.in(warp)[lane]);
      warp.exchange().source[lane] = source.value_or(lane);
      warp[is_valid][lane] = source ? 1 : 0;
    });
  });
  send(in, for_shuffle, in.source(1, b32), in.source(4, b32));
  receive(in, to.front(), received);
  if (to.size() > 1) in.compute(to.back(), std::identity(), Source{is_valid, 1, 0});
}

void vote(Instruction& in) {
  const std::string_view mode = in.take_any({"all", "any", "uni", "ballot"});
  in.type();
  Instruction::require(in.take("sync"));
  send(in, for_vote, in.source(1, pred), in.source(2, b32));
  receive(in, in.result(), [=](const Exchange& exchange, unsigned lane) -> Bits {
    const LaneMask voters = exchange.voters[lane];
    const bool all = voters == exchange.party[lane];
    if (mode == "ballot") return voters;
    return (mode == "any" ? voters != 0 : all || (mode == "uni" && voters == 0)) ? 1 : 0;
  });
}

void deal_matches(Exchange& exchange, LaneMask party) {
  for_lanes(party, [&](unsigned lane) {
    exchange.received[lane] = 0;
    for_lanes(party, [&](unsigned other) {
      exchange.received[lane] |= Bits{exchange.sent[other] == exchange.sent[lane]} << other;
    });
  });
}

void match(Instruction& in) {
  static constexpr Meeting meeting{deal_matches, false};
  const bool needs_all = in.take_any({"any", "all"}) == "all";
  const std::vector<Register> to = in.results();
  Instruction::require(in.take("sync") && !to.empty());
  send(in, meeting, in.source(1, in.type()), in.source(2, b32));
  const auto all_match = [](const Exchange& exchange, unsigned lane) {
    return exchange.received[lane] == exchange.party[lane];
  };
  receive(in, to.front(), [=](const Exchange& exchange, unsigned lane) {
    return needs_all && !all_match(exchange, lane) ? 0 : exchange.received[lane];
  });
  if (to.size() > 1) receive(in, to.back(), all_match);
}

/// What is sent has its sign extended, so one signed comparison serves both types.
template <class Join>
constexpr Meeting reduction{
    [](Exchange& exchange, LaneMask party) {
      auto total = static_cast<std::int64_t>(exchange.sent[std::countr_zero(party)]);
      for_lanes(party & (party - 1), [&](unsigned lane) {
        total = Join()(total, static_cast<std::int64_t>(exchange.sent[lane]));
      });
      for_lanes(party, [&](unsigned lane) { exchange.received[lane] = total; });
    },
    false};

void reduce_in_warp(Instruction& in) {
  static const std::map<std::string_view, const Meeting*> meetings{
      {"add", &reduction<std::plus<>>},
      {"and", &reduction<std::bit_and<>>},
      {"or", &reduction<std::bit_or<>>},
      {"xor", &reduction<std::bit_xor<>>},
      {"min", &reduction<decltype(std::ranges::min)>},
      {"max", &reduction<decltype(std::ranges::max)>}};
  const std::string_view how = in.take_any({"add", "and", "or", "xor", "min", "max"});
  const Type& type = in.type();
  Instruction::require(in.take("sync") && !how.empty() && !type.is_real() && type.bits == 32);
  send(in, *meetings.at(how), in.source(1, type), in.source(2, b32));
  receive(in, in.result(), received);
}

void elect(Instruction& in) {
  const std::vector<Register> to = in.results();
  Instruction::require(in.take("sync") && to.size() == 2);
  send(in, for_vote, in.source(1, b32), in.source(1, b32));
  const auto leader = [](const Exchange& exchange, unsigned lane) -> unsigned {
    return std::countr_zero(exchange.party[lane]);
  };
  receive(in, to.front(), leader);
  receive(in, to.back(),
          [=](const Exchange& exchange, unsigned lane) { return leader(exchange, lane) == lane; });
}

void active_mask(Instruction& in) {
  in.take("b32");
  in.then(
      [to = in.result()](Warp& warp) { warp.assign(to, [&](unsigned) { return warp.active; }); });
}

}  // namespace

void sync_warp(Instruction& in) {
  in.take("sync");
  send(in, for_syncwarp, in.source(0, b32), in.source(0, b32));
}

void then_as_one(Instruction& in, Action action) {
  Instruction::require(in.take("sync"));
  in.take("aligned");
  const Source everyone = in.source(Operand{.value = all_lanes}, b32);
  send(in, for_matrices, everyone, everyone);
  in.then([action = std::move(action)](Warp& warp) {
    if (warp.active != all_lanes)
      warp.fail("divergent_barrier", warp.first_lane(),
                "lacks some lanes of its warp, which must all run the instruction");
    action(warp);
  });
}

Decoders warp_instructions() {
  return {{"shfl", shuffle},         {"vote", vote},   {"match", match},
          {"redux", reduce_in_warp}, {"elect", elect}, {"activemask", active_mask}};
}

}  // namespace consistency::cuda::ptx
