#include "cuda/ptx/instructions/integers.hpp"
#include "cuda/ptx/instructions/memory.hpp"
#include "cuda/ptx/instructions/reals.hpp"

namespace consistency::cuda::ptx {
namespace {

Bits updated_integer(std::string_view how, const Type& type, Bits old, Bits b, Bits c) {
  if (how == "add") return old + b;
  if (how == "cas") return old == b ? c : old;
  if (how == "exch") return b;
  if (how == "and") return old & b;
  if (how == "or") return old | b;
  if (how == "xor") return old ^ b;
  if (how == "inc") return old >= b ? 0 : old + 1;
  if (how == "dec") return old == 0 || old > b ? b : old - 1;
  return (whole(old, type) < whole(b, type)) == (how == "min") ? old : b;
}

Bits updated_real(std::string_view how, const RealRules& rules, Bits old, Bits b) {
  Bits packed = 0;
  for (unsigned i = 0; i < rules.type->count; ++i) {
    const double x = rules.in(old, i), y = rules.in(b, i);
    packed |= rules.out(how == "add"   ? x + y
                        : how == "min" ? std::fmin(x, y)
                                       : std::fmax(x, y))
              << i * rules.type->bits;
  }
  return packed;
}

/// atom and red.
void update_atomically(Instruction& in) {
  take_ordering(in);
  in.take("noftz");
  const std::string_view how =
      in.take_any({"add", "cas", "exch", "and", "or", "xor", "inc", "dec", "min", "max"});
  const Space space = in.space();
  const unsigned count = in.vector_size();
  const Type& type = in.type();
  const std::size_t first = in.opcode() == "atom" ? 1 : 0;
  const std::vector<Register> to =
      first == 1 ? in.results() : std::vector(count, in.linker.temporary());
  const std::vector<Register> values = in.sources(first + 1, type);
  Instruction::require(!how.empty() && type.width() >= 16 && count * type.bytes() <= 16 &&
                       to.size() == count && values.size() == count);
  const Source swapped = in.source(how == "cas" ? in.operand(first + 2) : Operand{}, type);
  const bool is_retried = how == "cas" || how == "exch" || how == "min" || how == "max";
  const Touch touch{count * type.bytes(),
                    is_retried ? Access::Kind::retried_atomic : Access::Kind::atomic, type.bytes(),
                    !type.is_real()};

  in.then([=, &type, address = in.address(first, space)](Warp& warp) {
    if (first == 1 && !type.is_real()) warp.note_poll();
    const int turn = static_cast<int>(sim::shuffler().below(warp_size));
    for_lanes(std::rotr(warp.active, turn), [&](unsigned place) {
      const unsigned lane = (place + turn) % warp_size;
      const Bits at = address.of(warp, lane);
      std::byte* bytes = warp.touch(lane, at, touch);
      // The units at the global memory flush f32's subnormal numbers.
      const RealRules rules{
          .type = &type,
          .flushes = type.kind == Type::Kind::f32 && warp.shared_at(at).first == nullptr};
      for (unsigned i = 0; i < count; ++i, bytes += type.bytes()) {
        const Bits old = load_bits(bytes, type.bytes()), given = warp[values[i]][lane];
        const Bits next = type.is_real()
                              ? updated_real(how, rules, old, given)
                              : updated_integer(how, type, type.element(old), type.element(given),
                                                swapped.in(warp)[lane]);
        if (store_bits(bytes, next, type.bytes())) warp.note_change();
        warp[to[i]][lane] = old;
      }
    });
  });
}

}  // namespace

Decoders atomic_instructions() { return {{"atom", update_atomically}, {"red", update_atomically}}; }

}  // namespace consistency::cuda::ptx
