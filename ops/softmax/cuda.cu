#include "cuda/kernels/kernels.cuh"
#include "ops/softmax/op.hpp"

namespace consistency::ops::softmax {
namespace {

using namespace gpu;

// A block works on one line at a time.

/// The maximum and the sum of exponentials, in one pass.
template <class A>
__device__ OnlineSoftmax<A> normaliser(const Lines& lines, Index line, const In<A>& data) {
  OnlineSoftmax<A> own{};
  for (const Index k : thread_stride(lines.length))
    own = own + OnlineSoftmax<A>::of(data[lines.at(line, k)]);
  return shared_sum(own);
}

template <class A>
__global__ void softmax_forward(Lines lines, bool takes_log, In<A> data, Out<A> output) {
  for (const Index line : block_stride(lines.count())) {
    const OnlineSoftmax<A> all = normaliser(lines, line, data);
    const A factor = takes_log ? log(all.divisor()) : 1 / all.divisor();
    for (const Index k : thread_stride(lines.length)) {
      const A shifted = data[lines.at(line, k)] - all.max;
      output.store(lines.at(line, k), takes_log ? shifted - factor : exp(shifted) * factor);
    }
  }
}

template <class A>
__global__ void softmax_backward(Lines lines, bool takes_log, In<A> output, In<A> incoming,
                                 Out<A> data_grad) {
  for (const Index line : block_stride(lines.count())) {
    A total = 0;
    for (const Index k : thread_stride(lines.length)) {
      const Index i = lines.at(line, k);
      total += takes_log ? incoming[i] : incoming[i] * output[i];
    }
    total = shared_sum(total);
    for (const Index k : thread_stride(lines.length)) {
      const Index i = lines.at(line, k);
      data_grad.store(
          i, takes_log ? incoming[i] - exp(output[i]) * total : output[i] * (incoming[i] - total));
    }
  }
}

template <class A>
__global__ void line_losses(Loss p, In<A> data, const Index* target, A* maxima, A* log_sums,
                            Out<A> losses) {
  for (const Index line : block_stride(p.lines.count())) {
    const OnlineSoftmax<A> all = normaliser(p.lines, line, data);
    const A log_sum = log(all.divisor());
    const auto surprise = [&](Index k) { return log_sum - (data[p.lines.at(line, k)] - all.max); };
    A of_all = 0;
    if (p.smoothing > 0) {
      for (const Index k : thread_stride(p.lines.length)) of_all += surprise(k);
      of_all =
          block_sum(of_all) * static_cast<A>(p.smoothing / static_cast<double>(p.lines.length));
    }
    if (threadIdx.x != 0) continue;
    maxima[line] = all.max;
    log_sums[line] = log_sum;
    losses.store(line, target[line] == p.ignored
                           ? A{0}
                           : static_cast<A>(1 - p.smoothing) * surprise(target[line]) + of_all);
  }
}

/// Launched as a single block.
template <class A>
__global__ void reduce_losses(Loss p, const Index* target, const A* losses, A* divisor,
                              Out<A> output) {
  TwoSums<A> sums{};
  for (const Index line : thread_stride(p.lines.count()))
    sums = sums + TwoSums<A>{losses[line], target[line] == p.ignored ? A{0} : A{1}};
  sums = block_sum(sums);
  if (threadIdx.x != 0) return;
  *divisor = p.reduction == Reduction::mean ? sums.second : A{1};
  output.store(0, sums.first / *divisor);
}

template <class A>
__global__ void loss_backward(Loss p, In<A> data, const Index* target, const A* maxima,
                              const A* log_sums, const A* divisor, In<A> incoming,
                              Out<A> data_grad) {
  const auto spread = static_cast<A>(p.smoothing / static_cast<double>(p.lines.length));
  for (const Index i : grid_stride(p.lines.elements())) {
    const Index line = i / (p.lines.length * p.lines.inner) * p.lines.inner + i % p.lines.inner;
    const A wanted = spread + (i / p.lines.inner % p.lines.length == target[line]
                                   ? static_cast<A>(1 - p.smoothing)
                                   : A{0});
    const A g = incoming[p.result_of(line)] / (p.reduction == Reduction::none ? A{1} : *divisor);
    data_grad.store(i, target[line] == p.ignored
                           ? A{0}
                           : g * (exp(data[i] - maxima[line] - log_sums[line]) - wanted));
  }
}

template <class A>
class Softmax final : public Kernel {
 public:
  Softmax(const Node& node, bool takes_log) : lines_(lines_of(node)), takes_log_(takes_log) {}

  void forward(const Call& call) const override {
    launch_blocks<softmax_forward<A>>(lines_.count(), reduction_block(lines_.length), lines_,
                                      takes_log_, In<A>(call.inputs[port::data]),
                                      Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    launch_blocks<softmax_backward<A>>(
        lines_.count(), reduction_block(lines_.length), lines_, takes_log_, In<A>(call.results[0]),
        In<A>(call.result_grads[0]), Out<A>(call.input_grads[port::data]));
  }

 private:
  Lines lines_;
  bool takes_log_;
};

template <class A>
class CrossEntropy final : public Kernel {
 public:
  explicit CrossEntropy(const Node& node) : p_(node) {}

  Contract contract() const override {
    return {{{"maxima", p_.lines.count(), dtype_of<A>, Buffer::Use::saved},
             {"log_sums", p_.lines.count(), dtype_of<A>, Buffer::Use::saved},
             {"divisor", 1, dtype_of<A>, Buffer::Use::saved},
             {"losses", p_.lines.count(), dtype_of<A>, Buffer::Use::forward}}};
  }

  void forward(const Call& call) const override {
    const Index* const target = call.inputs[port::target].as<Index>();
    const bool reduces = p_.reduction != Reduction::none;
    launch_blocks<line_losses<A>>(
        p_.lines.count(), reduction_block(p_.lines.length), p_, In<A>(call.inputs[port::data]),
        target, call.buffers[maxima].template as<A>(), call.buffers[log_sums].template as<A>(),
        Out<A>(reduces ? call.buffers[losses] : call.results[0]));
    if (!reduces) return;
    launch_blocks<reduce_losses<A>>(
        1, reduction_block(p_.lines.count()), p_, target, call.buffers[losses].template as<A>(),
        call.buffers[divisor].template as<A>(), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    launch_threads<loss_backward<A>>(
        p_.lines.elements(), p_, In<A>(call.inputs[port::data]),
        call.inputs[port::target].as<Index>(), call.buffers[maxima].template as<A>(),
        call.buffers[log_sums].template as<A>(), call.buffers[divisor].template as<A>(),
        In<A>(call.result_grads[0]), Out<A>(call.input_grads[port::data]));
  }

 private:
  enum { maxima, log_sums, divisor, losses };

  Loss p_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Softmax>("softmax", false);
  kernels.add<Softmax>("log_softmax", true);
  kernels.add<CrossEntropy>("cross_entropy");
}

}  // namespace consistency::ops::softmax
