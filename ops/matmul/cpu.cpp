#include "ops/common/cpu.hpp"

#include "ops/common/gemm.hpp"
#include "ops/matmul/op.hpp"

namespace consistency::ops::matmul {
namespace {

using namespace cpu;

template <class T>
Matrix<T> matrix_of(T* data, const Factor& factor, Index batch) {
  return {data + factor.start(batch), factor.row_stride(), factor.column_stride()};
}

template <class A>
class Matmul final : public Kernel {
 public:
  explicit Matmul(const Node& node) : g_(geometry_of(node)) {}

  Contract contract() const override { return {.unread_backward = {"output"}}; }

  void forward(const Call& call) const override {
    const In<A> a(call.inputs[port::a]);
    const In<A> b(call.inputs[port::b]);
    Out<A> output(call.results[0]);
    for (Index batch = 0; batch < g_.batches(); ++batch) {
      gemm<A>(g_.rows(), g_.columns(), g_.depth(), matrix_of(a.data(), g_.a, batch),
              matrix_of(b.data(), g_.b, batch),
              {output.data() + g_.output_start(batch), g_.columns()});
    }
  }

  void backward(const Call& call) const override {
    const In<A> a(call.inputs[port::a]);
    const In<A> b(call.inputs[port::b]);
    const In<A> output_grad(call.result_grads[0]);
    Out<A> a_grad(call.input_grads[port::a]);
    Out<A> b_grad(call.input_grads[port::b]);
    for (Index batch = 0; batch < g_.batches(); ++batch) {
      const Matrix<const A> incoming{output_grad.data() + g_.output_start(batch), g_.columns()};
      if (a_grad)
        gemm<A>(g_.rows(), g_.depth(), g_.columns(), incoming,
                matrix_of(b.data(), g_.b, batch).transposed(),
                matrix_of(a_grad.data(), g_.a, batch));
      if (b_grad)
        gemm<A>(g_.depth(), g_.columns(), g_.rows(), matrix_of(a.data(), g_.a, batch).transposed(),
                incoming, matrix_of(b_grad.data(), g_.b, batch));
    }
  }

 private:
  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Matmul>("matmul"); }

}  // namespace consistency::ops::matmul
