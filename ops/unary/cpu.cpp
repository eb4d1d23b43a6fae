#include "ops/common/cpu.hpp"

namespace consistency::ops::unary {
namespace {

using namespace cpu;

/// `Function` has `value(x)` and `gradient(x, incoming)`.
template <class Function>
struct Elementwise {
  template <class A>
  class Of final : public Kernel {
   public:
    explicit Of(const Node& node) : function_(node) {}

    void forward(const Call& call) const override {
      const In<A> data(call.inputs[0]);
      Out<A> output(call.results[0]);
      for (Index i = 0; i < call.inputs[0].size; ++i) output[i] = function_.value(data[i]);
    }

    void backward(const Call& call) const override {
      const In<A> data(call.inputs[0]);
      const In<A> incoming(call.result_grads[0]);
      Out<A> data_grad(call.input_grads[0]);
      for (Index i = 0; i < call.inputs[0].size; ++i) {
        data_grad[i] += function_.gradient(data[i], incoming[i]);
      }
    }

   private:
    Function function_;
  };
};

struct Relu {
  explicit Relu(const Node& /*node*/) {}

  template <class A>
  A value(A x) const {
    return x < 0 ? 0 : x;
  }

  template <class A>
  A gradient(A x, A incoming) const {
    return x <= 0 ? 0 : incoming;
  }
};

struct Cast {
  explicit Cast(const Node& node)
      : dtype(parse_dtype(node.attributes.choice("dtype")).value_or(DType::f64)) {}

  template <class A>
  A value(A x) const {
    return with_type(dtype, [x]<class T>(T) { return static_cast<A>(static_cast<T>(x)); });
  }

  template <class A>
  A gradient(A /*x*/, A incoming) const {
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
