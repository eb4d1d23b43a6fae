#include "cuda/kernels/kernels.cuh"

namespace consistency::ops::unary {
namespace {

using namespace gpu;

template <class A, class Function>
__global__ void apply(Index size, Function function, In<A> data, Out<A> output) {
  for (const Index i : grid_stride(size)) output.store(i, function.value(data[i]));
}

template <class A, class Function>
__global__ void apply_gradient(Index size, Function function, In<A> data, In<A> incoming,
                               Out<A> data_grad) {
  for (const Index i : grid_stride(size))
    data_grad.store(i, function.gradient(data[i], incoming[i]));
}

/// `Function` has `value(x)` and `gradient(x, incoming)`.
template <class Function>
struct Elementwise {
  template <class A>
  class Of final : public Kernel {
   public:
    explicit Of(const Node& node) : function_(node), size_(element_count(node.shape(0))) {}

    void forward(const Call& call) const override {
      launch_threads<apply<A, Function>>(size_, size_, function_, In<A>(call.inputs[0]),
                                         Out<A>(call.results[0]));
    }

    void backward(const Call& call) const override {
      launch_threads<apply_gradient<A, Function>>(size_, size_, function_, In<A>(call.inputs[0]),
                                                  In<A>(call.result_grads[0]),
                                                  Out<A>(call.input_grads[0]));
    }

   private:
    Function function_;
    Index size_;
  };
};

struct Relu {
  explicit Relu(const Node& /*node*/) {}

  template <class A>
  __device__ A value(A x) const {
    return isnan(x) ? x : fmax(x, A{0});
  }

  template <class A>
  __device__ A gradient(A x, A incoming) const {
    return x > 0 || isnan(x) ? incoming : A{0};
  }
};

struct Cast {
  explicit Cast(const Node& node)
      : dtype(parse_dtype(node.attributes.choice("dtype")).value_or(DType::f64)) {}

  template <class A>
  __device__ A value(A x) const {
    switch (dtype) {
      case DType::f32: return static_cast<float>(x);
      case DType::f16: return static_cast<float>(Half(x));
      case DType::bf16: return static_cast<float>(BFloat16(x));
      default: return x;
    }
  }

  template <class A>
  __device__ A gradient(A /*x*/, A incoming) const {
    return value(incoming);
  }

  DType dtype;  ///< For "storage" the store itself rounds.
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Elementwise<Relu>::Of>("relu");
  kernels.add<Elementwise<Cast>::Of>("cast");
}

}  // namespace consistency::ops::unary
