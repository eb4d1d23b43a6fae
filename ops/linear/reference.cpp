#include "libconsistency/eval/definitions.hpp"
#include "ops/linear/op.hpp"

namespace consistency::ops::linear {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};
  const Reader<N>& data = args.inputs[port::data];
  const Reader<N>& weight = args.inputs[port::weight];
  const Reader<N>& bias = args.inputs[port::bias];

  void forward() {
    args.contract(
        args.results[0], {g.rows, g.out, g.in},
        [&](Index row, Index i) { return data[row * g.in + i]; },
        [&](Index o, Index i) { return weight[o * g.in + i]; },
        [&](Index row, Index o) { return row * g.out + o; },
        [&](Index /*row*/, Index o, Sum<N>& sum) {
          if (bias) sum += bias[o];
        });
  }

  void backward() {
    const Reader<N>& output_grad = args.result_grads[0];
    args.contract(
        args.input_grads[port::data], {g.rows, g.in, g.out},
        [&](Index row, Index o) { return output_grad[row * g.out + o]; },
        [&](Index i, Index o) { return weight[o * g.in + i]; },
        [&](Index row, Index i) { return row * g.in + i; });
    args.contract(
        args.input_grads[port::weight], {g.out, g.in, g.rows},
        [&](Index o, Index row) { return output_grad[row * g.out + o]; },
        [&](Index i, Index row) { return data[row * g.in + i]; },
        [&](Index o, Index i) { return o * g.in + i; });
    args.reduce(args.input_grads[port::bias], g.out, [&](Index o) {
      Sum<N> sum = args.sum();
      for (Index row = 0; row < g.rows; ++row) sum += output_grad[row * g.out + o];
      return sum;
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("linear"); }

}  // namespace consistency::ops::linear
