#include "ops/common/cpu_statistics.hpp"
#include "ops/softmax/op.hpp"

namespace consistency::ops::softmax {
namespace {

using namespace cpu;

/// One line of a tensor.
template <class T>
struct Line {
  T* first;
  Index stride;

  Line(T* data, const Lines& lines, Index line)
      : first(data + lines.at(line, 0)), stride(lines.inner) {}

  T& operator[](Index k) const { return first[k * stride]; }
  std::remove_const_t<T> operator()(Index k) const { return first[k * stride]; }
};

template <class A>
class Softmax final : public Kernel {
 public:
  Softmax(const Node& node, bool takes_log) : lines_(lines_of(node)), takes_log_(takes_log) {}

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    Out<A> output(call.results[0]);
    for (Index line = 0; lines_.length > 0 && line < lines_.count(); ++line) {
      const Line x(data.data(), lines_, line);
      const Line y(output.data(), lines_, line);
      const auto all = OnlineSoftmax<A>::of(lines_.length, x);
      const A factor = takes_log_ ? std::log(all.divisor()) : 1 / all.divisor();
      for (Index k = 0; k < lines_.length; ++k)
        y[k] = takes_log_ ? x[k] - all.max - factor : std::exp(x[k] - all.max) * factor;
    }
  }

  void backward(const Call& call) const override {
    const In<A> output(call.results[0]);
    const In<A> incoming(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[port::data]);
    for (Index line = 0; lines_.length > 0 && line < lines_.count(); ++line) {
      const Line y(output.data(), lines_, line);
      const Line g(incoming.data(), lines_, line);
      const Line dx(data_grad.data(), lines_, line);
      const A total =
          tree_sum<A>(lines_.length, [&](Index k) { return takes_log_ ? g[k] : g[k] * y[k]; });
      for (Index k = 0; k < lines_.length; ++k)
        dx[k] += takes_log_ ? g[k] - std::exp(y[k]) * total : y[k] * (g[k] - total);
    }
  }

 private:
  Lines lines_;
  bool takes_log_;
};

template <class A>
class CrossEntropy final : public Kernel {
 public:
  explicit CrossEntropy(const Node& node)
      : p_(node),
        spread_(p_.smoothing / static_cast<double>(p_.lines.length)),
        kept_(1 - p_.smoothing) {}

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    const Index* const target = call.inputs[port::target].as<Index>();
    const auto loss = [&](Index line) -> A {
      if (target[line] == p_.ignored) return 0;
      const Line x(data.data(), p_.lines, line);
      const auto all = OnlineSoftmax<A>::of(p_.lines.length, x);
      const auto surprise = [&, log_sum = std::log(all.divisor())](Index k) {
        return log_sum - (x[k] - all.max);
      };
      const A own = kept_ * surprise(target[line]);
      return spread_ == 0 ? own : own + spread_ * tree_sum<A>(p_.lines.length, surprise);
    };
    Out<A> output(call.results[0]);
    if (p_.reduction != Reduction::none) {
      output[0] = tree_sum<A, std::function<A(Index)>>(p_.lines.count(), loss) / divisor(target);
      return;
    }
    for (Index line = 0; line < p_.lines.count(); ++line) output[line] = loss(line);
  }

  void backward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    const Index* const target = call.inputs[port::target].as<Index>();
    const In<A> incoming(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[port::data]);
    const A count = divisor(target);
    for (Index line = 0; line < p_.lines.count(); ++line) {
      if (target[line] == p_.ignored) continue;
      const Line x(data.data(), p_.lines, line);
      const Line dx(data_grad.data(), p_.lines, line);
      const auto all = OnlineSoftmax<A>::of(p_.lines.length, x);
      const A g = incoming[p_.result_of(line)] / count;
      for (Index k = 0; k < p_.lines.length; ++k)
        dx[k] += g * (std::exp(x[k] - all.max) / all.divisor() - spread_ -
                      (k == target[line] ? kept_ : 0));
    }
  }

 private:
  A divisor(const Index* target) const {
    if (p_.reduction != Reduction::mean) return 1;
    return static_cast<A>(p_.lines.count() -
                          std::count(target, target + p_.lines.count(), p_.ignored));
  }

  Loss p_;
  A spread_, kept_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Softmax>("softmax", false);
  kernels.add<Softmax>("log_softmax", true);
  kernels.add<CrossEntropy>("cross_entropy");
}

}  // namespace consistency::ops::softmax
