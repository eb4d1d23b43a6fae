#include "ops/common/cpu_exp.hpp"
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

/// A line whose elements are neighbours, which vector code can load whole.
template <class T>
struct Row {
  T* first;
  T& operator[](Index k) const { return first[k]; }
};

template <class A>
class Softmax final : public Kernel {
 public:
  Softmax(const Node& node, bool takes_log) : lines_(lines_of(node)), takes_log_(takes_log) {}

  Contract contract() const override { return {.unread_backward = {"data"}}; }

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    Out<A> output(call.results[0], Out<A>::unset);
    for_each_line(
        [length = lines_.length, takes_log = takes_log_](auto x, auto y) {
          const A max = largest<A>(length, [=](Index k) { return x[k]; });
          for (Index k = 0; k < length; ++k) y[k] = exp_of_negative(x[k] - max);
          const A sum = tree_sum<A>(length, [=](Index k) { return y[k]; });
          const A factor = takes_log ? std::log(sum) : 1 / sum;
          for (Index k = 0; k < length; ++k) y[k] = takes_log ? x[k] - max - factor : y[k] * factor;
        },
        data.data(), output.data());
  }

  void backward(const Call& call) const override {
    const In<A> output(call.results[0]);
    const In<A> incoming(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[port::data]);
    for_each_line(
        [length = lines_.length, takes_log = takes_log_](auto y, auto g, auto dx) {
          if (takes_log) {
            const A total = tree_sum<A>(length, [=](Index k) { return g[k]; });
            for (Index k = 0; k < length; ++k) dx[k] += g[k] - exp_of_negative(y[k]) * total;
          } else {
            const A total = tree_sum<A>(length, [=](Index k) { return g[k] * y[k]; });
            for (Index k = 0; k < length; ++k) dx[k] += y[k] * (g[k] - total);
          }
        },
        output.data(), incoming.data(), data_grad.data());
  }

 private:
  /// Calls `visit` with the same line of each of `tensors`.
  template <class Visit, class... T>
  void for_each_line(const Visit& visit, T*... tensors) const {
    if (lines_.length == 0) return;
    in_parallel(lines_.count(), grain_for(lines_.length), [&](Index first, Index end) {
      for (Index line = first; line < end; ++line) {
        if (lines_.inner == 1) {
          vectorised([&] { visit(Row<T>{tensors + line * lines_.length}...); });
        } else {
          visit(Line<T>(tensors, lines_, line)...);
        }
      }
    });
  }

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
