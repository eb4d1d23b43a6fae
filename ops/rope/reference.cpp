#include "libconsistency/eval/definitions.hpp"
#include "ops/rope/op.hpp"

namespace consistency::ops::rope {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};

  void forward() { turn(args.inputs[0], args.results[0], 1); }
  void backward() { turn(args.result_grads[0], args.input_grads[0], -1); }

  /// The most accurate tables are computed in f64, but most are computed as the kernel does.
  N angle_at(Index position, Index pair) const {
    if (pair == 0) return args.whole(position);
    const N angle = position * (1 / pow(args.constant(g.base), args.whole(2 * pair) / g.width));
    const bool has_wider_type = args.arithmetic.accumulate != DType::f64;
    return !has_wider_type || args.allows(Freedom::rounded_angles) ? angle : without_error(angle);
  }

  /// Models keep their tables of cosines and sines, and the products, in the storage type.
  void turn(const Reader<N>& from, const Writer<N>& to, int direction) {
    const auto is_wanted = [&](Index entry) {
      const Index first = g.first_of(entry / g.pairs(), entry % g.pairs());
      const Index rows = g.rows / g.positions, stride = g.positions * g.width;
      return to.wants_any(first, rows, stride) || to.wants_any(first + g.gap(), rows, stride);
    };
    args.slices(g.positions * g.pairs(), is_wanted, [&](Index entry) {
      const Index position = entry / g.pairs();
      const Index pair = entry % g.pairs();
      const N angle = angle_at(position, pair);
      const N cosine = args.stored(cos(angle));
      const N sine = direction * args.stored(sin(angle));
      for (Index row = position; row < g.rows; row += g.positions) {
        const Index i = g.first_of(row, pair);
        to.set(i, args.stored(from[i] * cosine) - args.stored(from[i + g.gap()] * sine));
        to.set(i + g.gap(), args.stored(from[i + g.gap()] * cosine) + args.stored(from[i] * sine));
      }
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("rope"); }

}  // namespace consistency::ops::rope
