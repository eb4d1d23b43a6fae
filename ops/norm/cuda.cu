#include "cuda/kernels/kernels.cuh"
#include "ops/norm/op.hpp"

namespace consistency::ops::norm {
namespace {

using namespace gpu;

/// The data with each set's saved statistics.
template <class A>
struct Sets {
  Geometry g;
  In<A> data, weight;
  A* mean;
  A* rstd;

  __device__ A normal(Index i, Index set) const { return (data[i] - mean[set]) * rstd[set]; }
  __device__ A weighted(A value, Index i) const {
    return weight ? value * weight[g.channel_of(i)] : value;
  }
  __device__ A reciprocal_root(A variance) const { return rsqrt(variance + static_cast<A>(g.eps)); }
};

template <class A>
struct Running {
  In<A> mean, variance;
};

/// A block for each set. `first` and `second` get the mean and rstd, or the new running statistics.
template <class A>
__global__ void measure(Sets<A> s, Running<A> running, Out<A> first, Out<A> second) {
  for (const Index set : block_stride(s.g.sets)) {
    Welford<A> own{};
    for (const Index k : thread_stride(s.g.length)) {
      const A x = s.data[s.g.in_set(set, k)];
      if (s.g.kind == Kind::rms) {
        own = {own.count + 1, 0, own.squares + x * x};
      } else {
        own.add(x);
      }
    }
    own = block_sum(own);
    if (threadIdx.x != 0) continue;
    s.mean[set] = own.mean;
    s.rstd[set] = s.reciprocal_root(own.squares / own.count);
    if (running.mean) {
      const auto momentum = static_cast<A>(s.g.momentum);
      first.store(set, (1 - momentum) * running.mean[set] + momentum * own.mean);
      second.store(
          set, (1 - momentum) * running.variance[set] + momentum * (own.squares / (own.count - 1)));
      continue;
    }
    if (first) first.store(set, own.mean);
    if (second) second.store(set, s.rstd[set]);
  }
}

template <class A>
__global__ void recall(Sets<A> s, Running<A> running, Out<A> mean, Out<A> variance) {
  for (const Index set : grid_stride(s.g.sets)) {
    s.mean[set] = running.mean[set];
    s.rstd[set] = s.reciprocal_root(running.variance[set]);
    mean.store(set, running.mean[set]);
    variance.store(set, running.variance[set]);
  }
}

template <class A>
__global__ void normalise(Sets<A> s, In<A> bias, Out<A> output) {
  for (const Index i : grid_stride(s.g.elements()))
    output.store(
        i, s.weighted(s.normal(i, s.g.set_of(i)), i) + (bias ? bias[s.g.channel_of(i)] : A{0}));
}

template <class A>
__global__ void data_gradient(Sets<A> s, In<A> incoming, Out<A> data_grad) {
  for (const Index set : block_stride(s.g.sets)) {
    TwoSums<A> sums{};
    for (const Index k : thread_stride(s.g.length)) {
      const Index i = s.g.in_set(set, k);
      const A g = s.weighted(incoming[i], i);
      sums = sums + TwoSums<A>{s.g.kind == Kind::rms ? A{0} : g, g * s.normal(i, set)};
    }
    sums = shared_sum(sums);
    const A share = 1 / static_cast<A>(s.g.length);
    for (const Index k : thread_stride(s.g.length)) {
      const Index i = s.g.in_set(set, k);
      data_grad.store(i, s.rstd[set] * (s.weighted(incoming[i], i) - sums.first * share -
                                        s.normal(i, set) * (sums.second * share)));
    }
  }
}

template <class A>
__global__ void channel_gradients(Sets<A> s, In<A> incoming, Out<A> weight_grad, Out<A> bias_grad) {
  for (const Index channel : block_stride(s.g.channels)) {
    TwoSums<A> sums{};
    for (const Index k : thread_stride(s.g.samples * s.g.places)) {
      const Index i = s.g.in_channel(channel, k);
      sums = sums + TwoSums<A>{incoming[i] * s.normal(i, s.g.set_of(i)), incoming[i]};
    }
    sums = block_sum(sums);
    if (threadIdx.x != 0) continue;
    if (weight_grad) weight_grad.store(channel, sums.first);
    if (bias_grad) bias_grad.store(channel, sums.second);
  }
}

template <class A>
class Normalise final : public Kernel {
 public:
  explicit Normalise(const Node& node) : g_(node) {}

  Contract contract() const override { return saves_statistics(g_, dtype_of<A>); }

  void forward(const Call& call) const override {
    const bool has_running = g_.kind == Kind::batch && call.inputs[port::running_mean];
    const Running<A> running = has_running ? Running<A>{In<A>(call.inputs[port::running_mean]),
                                                        In<A>(call.inputs[port::running_var])}
                                           : Running<A>{};
    const Out<A> first(call.results[result::mean]);
    const Out<A> second(call.results[result::rstd]);
    if (has_running && (call.phase == Phase::predict || g_.length == 0)) {
      launch_threads<recall<A>>(g_.sets, sets(call), running, first, second);
    } else {
      launch_blocks<measure<A>>(g_.sets, reduction_block(g_.length), sets(call), running, first,
                                second);
    }
    launch_threads<normalise<A>>(g_.elements(), sets(call), In<A>(call.inputs[port::bias]),
                                 Out<A>(call.results[result::output]));
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    const std::vector<Gradient>& grads = call.input_grads;
    if (grads[port::data]) {
      launch_blocks<data_gradient<A>>(g_.sets, reduction_block(g_.length), sets(call), incoming,
                                      Out<A>(grads[port::data]));
    }
    if (grads[port::weight] || grads[port::bias]) {
      launch_blocks<channel_gradients<A>>(g_.channels, reduction_block(g_.samples * g_.places),
                                          sets(call), incoming, Out<A>(grads[port::weight]),
                                          Out<A>(grads[port::bias]));
    }
  }

 private:
  Sets<A> sets(const Call& call) const {
    return {g_, In<A>(call.inputs[port::data]), In<A>(call.inputs[port::weight]),
            call.buffers[saved::mean].as<A>(), call.buffers[saved::rstd].as<A>()};
  }

  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) {
  for (const char* op : {"layer_norm", "rms_norm", "group_norm", "batch_norm"})
    kernels.add<Normalise>(op);
}

}  // namespace consistency::ops::norm
