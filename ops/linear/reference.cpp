#include "libconsistency/reference/definitions.hpp"
#include "ops/linear/op.hpp"

namespace consistency::ops::linear {
namespace {

using namespace reference;

template <class N>
struct Reference {
  Scope<N>& scope;
  const Geometry g{scope.node};
  const Reader<N>& data = scope.inputs[port::data];
  const Reader<N>& weight = scope.inputs[port::weight];
  const Reader<N>& bias = scope.inputs[port::bias];

  void forward() {
    scope.contract(
        g.rows, g.out, g.in, [&](Index row, Index i) { return data[row * g.in + i]; },
        [&](Index o, Index i) { return weight[o * g.in + i]; },
        [&](Index row, Index o, Sum<N>& sum) {
          if (bias) sum += bias[o];
          scope.results[0].set(row * g.out + o, sum);
        });
  }

  void backward() {
    const Reader<N>& output_grad = scope.result_grads[0];
    if (const Writer<N>& data_grad = scope.input_grads[port::data]) {
      scope.contract(
          g.rows, g.in, g.out, [&](Index row, Index o) { return output_grad[row * g.out + o]; },
          [&](Index i, Index o) { return weight[o * g.in + i]; },
          [&](Index row, Index i, Sum<N>& sum) { data_grad.set(row * g.in + i, sum); });
    }
    if (const Writer<N>& weight_grad = scope.input_grads[port::weight]) {
      scope.contract(
          g.out, g.in, g.rows, [&](Index o, Index row) { return output_grad[row * g.out + o]; },
          [&](Index i, Index row) { return data[row * g.in + i]; },
          [&](Index o, Index i, Sum<N>& sum) { weight_grad.set(o * g.in + i, sum); });
    }
    if (const Writer<N>& bias_grad = scope.input_grads[port::bias]) {
      scope.slices(g.out, [&](Index o) {
        Sum<N> sum;
        for (Index row = 0; row < g.rows; ++row) sum += output_grad[row * g.out + o];
        bias_grad.set(o, sum);
      });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("linear"); }

}  // namespace consistency::ops::linear
