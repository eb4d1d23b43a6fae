#include "cuda/kernels/kernels.cuh"
#include "ops/binary/op.hpp"

namespace consistency::ops::binary {
namespace {

using namespace gpu;

// One set of kernels serves the family. Every thread takes the same branch.
enum class Function { add, sub, mul, div, pow, maximum, remainder };

template <class A>
struct Operands {
  Function function;
  Strided in_a, in_b;
  In<A> as, bs;

  __device__ A value(Index i) const {
    const A a = as[in_a(i)];
    const A b = bs[in_b(i)];
    switch (function) {
      case Function::add: return a + b;
      case Function::sub: return a - b;
      case Function::mul: return a * b;
      case Function::div: return a / b;
      case Function::pow: return pow(a, b);
      case Function::maximum: return isnan(a) || isnan(b) ? a + b : fmax(a, b);
      default: return fmod(a, b) + (wraps(a, b) ? b : A{0});
    }
  }

  __device__ A gradient(int input, Index i, A g) const {
    return input == port::a ? for_a(as[in_a(i)], bs[in_b(i)], g)
                            : for_b(as[in_a(i)], bs[in_b(i)], g);
  }

  __device__ A for_a(A a, A b, A g) const {
    switch (function) {
      case Function::mul: return g * b;
      case Function::div: return g / b;
      case Function::pow: return b == 0 ? A{0} : g * (b * pow(a, b - 1));
      case Function::maximum: return share(a, b, g);
      default: return g;
    }
  }

  __device__ A for_b(A a, A b, A g) const {
    switch (function) {
      case Function::add: return g;
      case Function::sub: return -g;
      case Function::mul: return g * a;
      case Function::div: return -g * (a / b / b);
      case Function::pow: return a == 0 && b >= 0 ? A{0} : g * (pow(a, b) * log(a));
      case Function::maximum: return share(b, a, g);
      default: return -g * (b == 0 ? a / b : rint((a - fmod(a, b)) / b) - (wraps(a, b) ? 1 : 0));
    }
  }

  __device__ static A share(A own, A other, A g) {
    return own == other ? g / 2 : own < other ? A{0} : g;
  }
  __device__ static bool wraps(A a, A b) { return (a < 0) != (b < 0) && fmod(a, b) != 0; }
};

template <class A>
__global__ void apply(Operands<A> operands, Out<A> output) {
  for (const Index i : grid_stride(operands.in_a.count())) output.store(i, operands.value(i));
}

template <class A>
__global__ void gradient_of_whole(Operands<A> operands, int input, In<A> incoming, Out<A> grad) {
  for (const Index i : grid_stride(operands.in_a.count()))
    grad.store(i, operands.gradient(input, i, incoming[i]));
}

template <class A>
__global__ void gradient_of_stretched(Operands<A> operands, int input, Split uses, In<A> incoming,
                                      Out<A> grad) {
  for (const Index element : block_stride(uses.results())) {
    A sum = 0;
    for (const Index use : thread_stride(uses.terms())) {
      const Index i = uses.kept(element) + uses.reduced(use);
      sum += operands.gradient(input, i, incoming[i]);
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) grad.store(element, sum);
  }
}

template <class A>
class Elementwise final : public Kernel {
 public:
  Elementwise(const Node& node, Function function) : g_(node), function_(function) {}

  void forward(const Call& call) const override {
    launch_threads<apply<A>>(g_.size(), operands(call), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    for (const int input : {port::a, port::b}) {
      const Gradient& grad = call.input_grads[input];
      const Split& uses = g_.uses(input);
      if (!grad) continue;
      if (uses.terms() == 1) {
        launch_threads<gradient_of_whole<A>>(g_.size(), operands(call), input, incoming,
                                             Out<A>(grad));
      } else {
        launch_blocks<gradient_of_stretched<A>>(uses.results(), reduction_block(uses.terms()),
                                                operands(call), input, uses, incoming,
                                                Out<A>(grad));
      }
    }
  }

 private:
  Operands<A> operands(const Call& call) const {
    return {function_, g_.a.source, g_.b.source, In<A>(call.inputs[port::a]),
            In<A>(call.inputs[port::b])};
  }

  Geometry g_;
  Function function_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Elementwise>("add", Function::add);
  kernels.add<Elementwise>("sub", Function::sub);
  kernels.add<Elementwise>("mul", Function::mul);
  kernels.add<Elementwise>("div", Function::div);
  kernels.add<Elementwise>("pow", Function::pow);
  kernels.add<Elementwise>("maximum", Function::maximum);
  kernels.add<Elementwise>("remainder", Function::remainder);
}

}  // namespace consistency::ops::binary
