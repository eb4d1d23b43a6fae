#include "cuda/ptx/instructions/memory.hpp"

namespace consistency::cuda::ptx {
namespace {

using Kind = Access::Kind;

/// What ld and st share.
struct Transfer {
  const Type* type;
  Space space;
  Touch touch;
  bool polls;

  Transfer(Instruction& in, bool is_store) {
    const std::string_view ordering = take_ordering(in);
    space = in.space();
    const unsigned count = in.vector_size();
    type = &in.type();
    Instruction::require(type->width() >= 8 && count * type->bytes() <= 32 &&
                         in.parts(is_store ? 1 : 0).size() == count);
    const bool is_volatile = ordering == "volatile" || ordering == "cv";
    polls = !ordering.empty() && ordering != "weak";
    // Before atomics had an ordering, flags were volatile integers. Any other volatile read is the
    // old warp-synchronous reduction, which has raced since Volta.
    const bool is_flag =
        !type->is_real() && (is_store || space == Space::global || in.is_result_compared());
    const bool is_signal = polls && (!is_volatile || is_flag);
    const Kind read = is_signal     ? Kind::atomic_read
                      : is_volatile ? Kind::volatile_read
                                    : plain_read(in);
    touch = {count * type->bytes(),
             is_store ? (is_signal ? Kind::atomic_write : Kind::write) : read, type->bytes(),
             is_signal};
  }
};

template <class Element>
Action loading(const Transfer& transfer, Address address, std::vector<Register> to) {
  return [=, to = std::move(to)](Warp& warp) {
    if (transfer.polls) warp.note_poll();
    vectorised([&] {
      Values addresses;
      std::ranges::transform(warp[address.base], addresses.begin(),
                             [address](Bits base) { return address.from(base); });
      const Lanes<const std::byte*> places = warp.touch_all(addresses, transfer.touch);
      for (std::size_t i = 0; i < to.size(); ++i) {
        Values& values = warp[to[i]];
        const auto load = [&](unsigned lane) {
          Element element;
          std::memcpy(&element, places[lane] + i * sizeof element, sizeof element);
          values[lane] = static_cast<Bits>(
              element);  // NOLINT(bugprone-signed-char-misuse): it extends the sign
        };
        if (warp.active != all_lanes) {
          for_lanes(warp.active, load);
          continue;
        }
#pragma GCC unroll 32
        for (unsigned lane = 0; lane < warp_size; ++lane) load(lane);
      }
    });
  };
}

void load(Instruction& in) {
  const Transfer transfer(in, false);
  const unsigned size = transfer.type->bytes();
  const bool is_signed = transfer.type->is_signed();
  const auto of_size = size == 1   ? (is_signed ? loading<std::int8_t> : loading<std::uint8_t>)
                       : size == 2 ? (is_signed ? loading<std::int16_t> : loading<std::uint16_t>)
                       : size == 4 ? (is_signed ? loading<std::int32_t> : loading<std::uint32_t>)
                                   : loading<Bits>;
  in.then(of_size(transfer, in.address(1, transfer.space), in.results()));
}

void store(Instruction& in) {
  const Transfer transfer(in, true);
  in.then([transfer, address = in.address(0, transfer.space),
           from = in.sources(1, *transfer.type)](Warp& warp) {
    const unsigned size = transfer.type->bytes();
    bool has_changed = false;
    for_lanes(warp.active, [&](unsigned lane) {
      std::byte* const bytes = warp.touch(lane, address.of(warp, lane), transfer.touch);
      for (std::size_t i = 0; i < from.size(); ++i)
        has_changed |= store_bits(bytes + i * size, warp[from[i]][lane], size);
    });
    if (has_changed && transfer.space != Space::local && transfer.space != Space::param)
      warp.note_change();
  });
}

/// The bytes arrive at once, and the watcher reports any read of them before the wait.
void start_copy(Instruction& in) {
  take_ordering(in);
  const bool has_policy = in.operand_count() == 5;
  Instruction::require(in.space() == Space::shared && in.space() == Space::global);
  const auto bytes = static_cast<unsigned>(in.immediate(2));
  Instruction::require(bytes == 4 || bytes == 8 || bytes == 16);
  const bool has_size = has_policy || (in.operand_count() == 4 && !in.has_cache_hint);
  const bool is_switch = has_size && in.is_predicate(in.operand(3));
  const Source size = in.source(has_size ? 3 : 2, is_switch ? pred : b32);
  in.then([=, to = in.address(0, Space::shared), from = in.address(1, Space::global),
           kind = plain_read(in)](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      const Bits given = size.in(warp)[lane], source = from.of(warp, lane),
                 target = to.of(warp, lane);
      const auto read =
          static_cast<unsigned>(is_switch ? (1 - given) * bytes : std::min<Bits>(given, bytes));
      std::array<std::byte, 16> copied{};
      if (read > 0)
        std::memcpy(copied.data(), warp.touch(lane, source, {read, kind, 1, false, bytes}), read);
      std::memcpy(warp.touch(lane, target, {bytes, Kind::pending_write}), copied.data(), bytes);
      Warp::Thread& thread = warp.threads[lane];
      thread.copies.push_back({target, bytes, thread.committed_groups});
    });
  });
}

void copy_asynchronously(Instruction& in) {
  Instruction::require(in.take("async"));
  if (in.take("mbarrier")) return arrive_after_copies(in);
  if (in.take("commit_group"))
    return in.then([](Warp& warp) {
      for_lanes(warp.active, [&](unsigned lane) { ++warp.threads[lane].committed_groups; });
    });
  const std::string_view wait = in.take_any({"wait_group", "wait_all"});
  if (wait.empty()) return start_copy(in);
  in.then(
      [left = wait == "wait_all" ? -1 : static_cast<int>(in.immediate(0) & 0xffff)](Warp& warp) {
        for_lanes(warp.active, [&](unsigned lane) { complete_copies(warp, lane, left); });
      });
}

/// Every access takes effect at once here, so fences and cache hints have nothing to do.
void no_effect(Instruction& in) { in.take_starting(""); }

}  // namespace

std::string_view take_ordering(Instruction& in) {
  in.has_cache_hint = in.take("L2::cache_hint");
  in.take_starting("L1::");
  in.take_starting("L2::");
  while (!in.take_any(
                {"cta", "gpu", "sys", "cluster", "mmio", "nc", "ca", "cg", "cs", "lu", "wb", "wt"})
              .empty()) {
  }
  return in.take_any({"weak", "volatile", "cv", "relaxed", "acquire", "release", "acq_rel"});
}

void complete_copies(Warp& warp, unsigned lane, int groups_left) {
  Warp::Thread& thread = warp.threads[lane];
  std::erase_if(thread.copies, [&](const Warp::Copy& copy) {
    if (static_cast<int>(thread.committed_groups - copy.group) <= groups_left) return false;
    const auto [region, offset] = warp.shared_at(copy.address);
    warp.watcher().complete_copy(*region, offset, copy.bytes, warp.thread(lane));
    return true;
  });
}

Decoders memory_instructions() {
  Decoders all{{"ld", load}, {"ldu", load}, {"st", store}, {"cp", copy_asynchronously}};
  for (const char* const name :
       {"membar", "fence", "prefetch", "prefetchu", "applypriority", "discard", "createpolicy",
        "griddepcontrol", "pmevent", "setmaxnreg"})
    all[name] = no_effect;
  return all;
}

}  // namespace consistency::cuda::ptx
