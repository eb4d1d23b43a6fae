#include "cuda/kernels/kernels.cuh"
#include "ops/common/axes.hpp"

namespace consistency::ops::scan {
namespace {

using namespace gpu;

template <class A>
__device__ A warp_scan(A value) {
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const A earlier = __shfl_up_sync(all_lanes, value, distance);
    if (static_cast<int>(threadIdx.x) % warp_size >= distance) value += earlier;
  }
  return value;
}

/// A block for each line, which scans a tile at a time and carries the total on.
template <class A>
__global__ void scan_lines(Lines lines, bool reversed, In<A> from, Out<A> to) {
  __shared__ A warp_totals[block_size / warp_size];
  const unsigned warp = threadIdx.x / warp_size;
  for (const Index line : block_stride(lines.count())) {
    A carry = 0;
    for (Index first = 0; first < lines.length; first += blockDim.x) {
      const Index k = first + threadIdx.x;
      const Index i = lines.at(line, reversed ? lines.length - 1 - k : k);
      const A own = warp_scan(k < lines.length ? from[i] : A{0});
      if (threadIdx.x % warp_size == warp_size - 1) warp_totals[warp] = own;
      __syncthreads();
      for (unsigned earlier = 0; earlier < blockDim.x / warp_size; ++earlier) {
        if (earlier == warp && k < lines.length) to.store(i, carry + own);
        carry += warp_totals[earlier];
      }
      __syncthreads();
    }
  }
}

template <class A>
class Cumsum final : public Kernel {
 public:
  explicit Cumsum(const Node& node) : lines_(node.shape(0), axis_of(node, "dim")) {}

  void forward(const Call& call) const override {
    scan(false, In<A>(call.inputs[0]), Out<A>(call.results[0]));
  }
  void backward(const Call& call) const override {
    scan(true, In<A>(call.result_grads[0]), Out<A>(call.input_grads[0]));
  }

 private:
  void scan(bool reversed, In<A> from, Out<A> to) const {
    launch_blocks<scan_lines<A>>(lines_.count(), reduction_block(lines_.length), lines_, reversed,
                                 from, to);
  }

  Lines lines_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Cumsum>("cumsum"); }

}  // namespace consistency::ops::scan
