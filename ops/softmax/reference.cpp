#include "ops/common/formulas.hpp"
#include "ops/softmax/op.hpp"

namespace consistency::ops::softmax {
namespace {

using namespace reference;

template <class N>
struct Line {
  const NodeArgs<N>& args;
  const Lines& lines;
  Index line;
  Index first = lines.at(line, 0);
  Exponentials<N> all{args, lines.length, [this](Index k) { return logit(k); }};
  N log_of_sum = log(all.sum);
  /// The maximum joins the logarithm, which then rounds at the size of the logits.
  bool subtracts_lse = args.allows(Freedom::softmax_from_lse);

  Index place(Index k) const { return first + k * lines.inner; }
  N logit(Index k) const { return args.inputs[port::data][place(k)]; }
  N incoming(Index k) const { return args.result_grads[0][place(k)]; }
  N probability(Index k) const {
    return subtracts_lse ? exp(log_probability(k)) : all.powers(k) / all.sum;
  }
  N log_probability(Index k) const {
    return subtracts_lse ? logit(k) - (all.shift + log_of_sum) : logit(k) - all.shift - log_of_sum;
  }

  template <class Value>
  void set_each(const Writer<N>& target, const Value& value) const {
    for (Index k = 0; k < lines.length; ++k) target.set(place(k), value(k));
  }

  /// The backward pass of log_softmax, from its result as it was stored.
  template <class Finish>
  void pass_back(const Terms<N>& g, Finish finish) const {
    const N total = sum_of(args, lines.length, g);
    set_each(args.input_grads[port::data],
             [&](Index k) { return finish(g(k) - exp(args.stored(log_probability(k))) * total); });
  }
};

template <class N>
void for_each_line(NodeArgs<N>& args, const Writer<N>& target, const Lines& lines,
                   const std::function<void(const Line<N>&)>& visit) {
  const auto is_wanted = [&](Index line) {
    return target.wants_any(lines.at(line, 0), lines.length, lines.inner);
  };
  args.slices(lines.count(), is_wanted, [&](Index line) { visit({args, lines, line}); });
}

template <class N>
struct Softmax {
  NodeArgs<N>& args;
  const Lines lines = lines_of(args.node);

  void forward() {
    for_each_line<N>(args, args.results[0], lines, [&](const Line<N>& line) {
      line.set_each(args.results[0], [&](Index k) { return line.probability(k); });
    });
  }

  void backward() {
    for_each_line<N>(args, args.input_grads[port::data], lines, [&](const Line<N>& line) {
      const Remembered<N> y(lines.length,
                            [&](Index k) { return args.stored(line.probability(k)); });
      const N average =
          sum_of(args, lines.length, [&](Index k) { return line.incoming(k) * y(k); });
      line.set_each(args.input_grads[port::data],
                    [&](Index k) { return y(k) * (line.incoming(k) - average); });
    });
  }
};

template <class N>
struct LogSoftmax {
  NodeArgs<N>& args;
  const Lines lines = lines_of(args.node);

  void forward() {
    for_each_line<N>(args, args.results[0], lines, [&](const Line<N>& line) {
      line.set_each(args.results[0], [&](Index k) { return line.log_probability(k); });
    });
  }

  void backward() {
    for_each_line<N>(args, args.input_grads[port::data], lines, [&](const Line<N>& line) {
      line.pass_back([&](Index k) { return line.incoming(k); }, std::identity());
    });
  }
};

/// Frameworks build this from log_softmax, whose result and gradient they store.
template <class N>
struct CrossEntropy {
  NodeArgs<N>& args;
  const Loss p{args.node};
  const Reader<N>& target = args.inputs[port::target];
  const N spread = args.constant(p.smoothing) / p.lines.length;
  const N kept = 1 - args.constant(p.smoothing);

  bool counts(Index line) const { return target.whole(line) != p.ignored; }

  N divisor() const {
    Index counted = 0;
    for (Index line = 0; line < p.lines.count(); ++line) counted += counts(line) ? 1 : 0;
    return args.whole(p.reduction == Reduction::mean ? counted : 1);
  }

  /// Adds what smoothing spreads over to `of_all_classes`.
  N loss(Index index, Sum<N>& of_all_classes) const {
    if (!counts(index)) return args.zero;
    const Line<N> line{args, p.lines, index};
    const auto surprise = [&](Index k) {
      return p.smoothing == 0 && p.reduction == Reduction::none
                 ? -line.log_probability(k)
                 : -args.stored(line.log_probability(k));
    };
    const N own = kept * surprise(target.whole(index));
    if (p.smoothing == 0) return own;
    const N others = sum_of(args, p.lines.length, surprise);
    of_all_classes += others;
    return own + spread * others;
  }

  /// PyTorch adds up every class of every line before it scales them, which can overflow f16.
  N total_loss(Index first, Index count) const {
    Sum<N> of_all_classes = args.sum();
    const N total = sum_of(args, count, [&](Index k) { return loss(first + k, of_all_classes); });
    return p.smoothing == 0 || !std::isfinite(total.value())
               ? total
               : assuming_finite(total, of_all_classes.total());
  }

  void forward() {
    if (p.reduction == Reduction::none)
      return args.reduce(args.results[0], p.lines.count(),
                         [&](Index line) { return total_loss(line, 1); });
    args.reduce(args.results[0], 1,
                [&](Index /*only*/) { return total_loss(0, p.lines.count()) / divisor(); });
  }

  /// Fused kernels store the gradient in their forward pass, and scale it by the incoming one
  /// later.
  N stored_then_scaled(const N& gradient, const N& incoming) const {
    const auto factor = static_cast<double>(incoming.value());
    if (!is_narrower(args.arithmetic.dtype, args.arithmetic.accumulate) || !std::isnormal(factor) ||
        std::abs(factor) == 1)
      return gradient;
    return gradient + error_of_storing(args, args.exactly(gradient.value() / factor)) *
                          without_error(incoming);
  }

  void backward() {
    const N count = divisor();
    for_each_line<N>(args, args.input_grads[port::data], p.lines, [&](const Line<N>& line) {
      const N g =
          counts(line.line) ? args.result_grads[0][p.result_of(line.line)] / count : args.zero;
      const N of_others = p.smoothing == 0 ? args.zero : args.stored(-g * spread);
      line.pass_back(
          [&](Index k) {
            return k == target.whole(line.line) ? args.stored(-g * (kept + spread)) : of_others;
          },
          [&](const N& gradient) {
            return stored_then_scaled(gradient, args.result_grads[0][p.result_of(line.line)]);
          });
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Softmax>("softmax");
  definitions.add<LogSoftmax>("log_softmax");
  definitions.add<CrossEntropy>("cross_entropy");
}

}  // namespace consistency::ops::softmax
