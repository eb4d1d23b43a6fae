#include "cuda/kernels/kernels.cuh"
#include "ops/unary/op.hpp"

namespace consistency::ops::unary {
namespace {

using namespace gpu;

// One pair of kernels serves the family. Every thread takes the same branch.
enum class Function {
  relu,
  gelu,
  silu,
  sigmoid,
  tanh,
  exp,
  log,
  sqrt,
  rsqrt,
  abs,
  round,
  floor,
  clamp,
  cast
};

template <class A>
struct Member {
  static constexpr A half = 0.5;
  static constexpr A cubic = gelu_cubic;
  static constexpr A root_of_half = M_SQRT1_2;
  static constexpr A beta = M_2_SQRTPI * M_SQRT1_2;

  Function function;
  Settings settings;

  __device__ A value(A x) const {
    switch (function) {
      case Function::relu: return isnan(x) ? x : fmax(x, A{0});
      case Function::gelu: return half * x * (1 + gelu_rise(x));
      case Function::silu: return x * sigmoid(x);
      case Function::sigmoid: return sigmoid(x);
      case Function::tanh: return tanh(x);
      case Function::exp: return exp(x);
      case Function::log: return log(x);
      case Function::sqrt: return sqrt(x);
      case Function::rsqrt: return rsqrt(x);
      case Function::abs: return fabs(x);
      case Function::round: return rint(x);
      case Function::floor: return floor(x);
      case Function::clamp: return limited(x);
      default: return rounded(limited(x));
    }
  }

  /// For the result y and its gradient g.
  __device__ A gradient(A x, A y, A g) const {
    switch (function) {
      case Function::relu: return x > 0 || isnan(x) ? g : A{0};
      case Function::gelu: return g * gelu_slope(x);
      case Function::silu: return g * sigmoid(x) * (1 + x * (1 - sigmoid(x)));
      case Function::sigmoid: return g * y * (1 - y);
      case Function::tanh: return g * (1 - y * y);
      case Function::exp: return g * y;
      case Function::log: return g / x;
      case Function::sqrt: return half * g / y;
      case Function::rsqrt: return -half * g * (y * y * y);
      case Function::abs: return g * (x > 0 || x < 0 ? copysign(A{1}, x) : A{0});
      case Function::clamp: return x >= A(settings.min) && x <= A(settings.max) ? g : A{0};
      case Function::cast: return rounded(limited(g));
      default: return 0;
    }
  }

  __device__ static A sigmoid(A x) { return 1 / (1 + exp(-x)); }

  __device__ A gelu_rise(A x) const {
    return settings.approximate ? tanh(beta * x * (1 + cubic * x * x)) : erf(x * root_of_half);
  }

  __device__ A gelu_slope(A x) const {
    const A t = gelu_rise(x);
    const A steepness =
        settings.approximate ? (1 - t * t) * (1 + 3 * cubic * x * x) : exp(-half * x * x);
    return half * (1 + t + x * (beta * steepness));
  }

  __device__ A limited(A x) const {
    return isnan(x) ? x : fmin(fmax(x, A(settings.min)), A(settings.max));
  }

  __device__ A rounded(A x) const {
    switch (settings.dtype) {
      case DType::f32: return static_cast<float>(x);
      case DType::f16: return static_cast<float>(Half(x));
      case DType::bf16: return static_cast<float>(BFloat16(x));
      case DType::e4m3: return static_cast<float>(E4M3(x));
      case DType::e5m2: return static_cast<float>(E5M2(x));
      default: return x;
    }
  }
};

template <class A>
__global__ void apply(Index size, Member<A> member, In<A> data, Out<A> output) {
  for (const Index i : grid_stride(size)) output.store(i, member.value(data[i]));
}

template <class A>
__global__ void apply_gradient(Index size, Member<A> member, In<A> data, In<A> output,
                               In<A> incoming, Out<A> data_grad) {
  for (const Index i : grid_stride(size))
    data_grad.store(i, member.gradient(data[i], output[i], incoming[i]));
}

template <class A>
class Elementwise final : public Kernel {
 public:
  Elementwise(const Node& node, Function function)
      : member_{function, Settings(node)}, size_(element_count(node.shape(0))) {}

  void forward(const Call& call) const override {
    launch_threads<apply<A>>(size_, size_, member_, In<A>(call.inputs[0]), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    launch_threads<apply_gradient<A>>(size_, size_, member_, In<A>(call.inputs[0]),
                                      In<A>(call.results[0]), In<A>(call.result_grads[0]),
                                      Out<A>(call.input_grads[0]));
  }

 private:
  Member<A> member_;
  Index size_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Elementwise>("relu", Function::relu);
  kernels.add<Elementwise>("gelu", Function::gelu);
  kernels.add<Elementwise>("silu", Function::silu);
  kernels.add<Elementwise>("sigmoid", Function::sigmoid);
  kernels.add<Elementwise>("tanh", Function::tanh);
  kernels.add<Elementwise>("exp", Function::exp);
  kernels.add<Elementwise>("log", Function::log);
  kernels.add<Elementwise>("sqrt", Function::sqrt);
  kernels.add<Elementwise>("rsqrt", Function::rsqrt);
  kernels.add<Elementwise>("abs", Function::abs);
  kernels.add<Elementwise>("round", Function::round);
  kernels.add<Elementwise>("floor", Function::floor);
  kernels.add<Elementwise>("clamp", Function::clamp);
  kernels.add<Elementwise>("cast", Function::cast);
}

}  // namespace consistency::ops::unary
