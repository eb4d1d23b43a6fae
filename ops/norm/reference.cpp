#include "ops/common/formulas.hpp"
#include "ops/norm/op.hpp"

namespace consistency::ops::norm {
namespace {

using namespace reference;

template <class N>
struct Reference {
  NodeArgs<N>& args;
  const Geometry g{args.node};
  const Reader<N>& data = args.inputs[port::data];
  const Reader<N>& weight = args.inputs[port::weight];
  const Reader<N>& bias = args.inputs[port::bias];
  const bool has_running = g.kind == Kind::batch && args.inputs[port::running_mean];
  /// In f16, ordinary rows would overflow in some formulas, so there those are bugs.
  const bool has_range = args.arithmetic.accumulate != DType::f16;

  struct Statistics {
    N mean, squares, rstd;

    N normalised(const N& x) const { return (x - mean) * rstd; }
  };

  N reciprocal_root(const N& variance) const { return 1 / sqrt(variance + args.constant(g.eps)); }

  Statistics statistics(Index set) const {
    const Terms<N> x = [&](Index k) { return data[g.in_set(set, k)]; };
    if (g.kind == Kind::rms) {
      const N squares = sum_of(args, g.length, [&](Index k) { return square(x(k)); });
      return {args.zero, squares, reciprocal_root(squares / g.length)};
    }
    // The mean of nothing is 0 in PyTorch, and NaN in NumPy.
    if (g.length == 0)
      return {args.zero.estimated(0, INFINITY), args.zero, args.zero.estimated(0, INFINITY)};
    const Moments<N> moments(args, g.length, x);
    return {moments.mean, moments.squares, reciprocal_root(moments.squares / g.length)};
  }

  /// Kernels fold the mean into a shift, which rounds it.
  Statistics running_statistics(Index set) const {
    return {inexact(args.inputs[port::running_mean][set]), args.zero,
            reciprocal_root(args.inputs[port::running_var][set])};
  }

  /// The statistics as the backward pass may see them, rounded to the storage type.
  Statistics saved_statistics(Index set) const {
    const Statistics own = statistics(set);
    return {args.stored(own.mean), args.zero, args.stored(own.rstd)};
  }

  N weighted(const N& value, Index i) const {
    return weight ? value * weight[g.channel_of(i)] : value;
  }

  bool wants_set(const Writer<N>& target, Index set) const {
    if (g.kind != Kind::batch) return target.wants_any(set * g.length, g.length);
    for (Index k = 0; k < g.length; k += g.places) {
      if (target.wants_any(g.in_set(set, k), g.places)) return true;
    }
    return false;
  }

  N output_at(Index i, const Statistics& own) const {
    const N normal = own.normalised(data[i]);
    // RMS norm is often rounded before its weight.
    N scaled = weighted(g.kind == Kind::rms && weight ? args.stored(normal) : normal, i);
    // Kernels fold a channel's mean and weight into one shift, which may overflow.
    if (has_range && (g.kind == Kind::batch || g.kind == Kind::group))
      scaled = assuming_finite(scaled, weighted(own.mean * own.rstd, i));
    return bias ? scaled + bias[g.channel_of(i)] : scaled;
  }

  void forward() {
    const bool infers = has_running && args.phase == Phase::predict;
    const auto is_wanted = [&](Index set) {
      // The second and third results have an element for each set.
      return wants_set(args.results[result::output], set) || args.results[1].wants(set) ||
             args.results[2].wants(set);
    };
    args.slices(g.sets, is_wanted, [&](Index set) {
      const Statistics own = infers ? running_statistics(set) : statistics(set);
      for (Index k = 0; k < g.length; ++k) {
        const Index i = g.in_set(set, k);
        args.results[result::output].set(i, output_at(i, own));
      }
      if (has_running) update_running(set, own, infers || g.length == 0);
      if (g.kind == Kind::layer) args.results[result::mean].set(set, args.stored(own.mean));
      if (g.kind == Kind::layer || g.kind == Kind::rms)
        args.results[result::rstd].set(set, args.stored(own.rstd));
    });
  }

  void update_running(Index set, const Statistics& batch, bool keeps) const {
    const N share = args.constant(g.momentum);
    const auto update = [&](int input, int output, const N& fresh) {
      const N old = args.inputs[input][set];
      args.results[output].set(set, keeps ? old : (1 - share) * old + share * fresh);
    };
    update(port::running_mean, result::running_mean, batch.mean);
    update(port::running_var, result::running_var, batch.squares / (g.length - 1));
  }

  void backward() {
    const Reader<N>& incoming = args.result_grads[0];
    args.slices(
        g.sets, [&](Index set) { return wants_set(args.input_grads[port::data], set); },
        [&](Index set) { data_gradient(set); });
    if (const Writer<N>& weight_grad = args.input_grads[port::weight]) {
      args.scatter(weight_grad, 1, g.channels, [&](Index /*plane*/, Scatter<N>& channels) {
        for (Index set = 0; set < g.sets; ++set) {
          const Statistics own = saved_statistics(set);
          for (Index k = 0; k < g.length; ++k) {
            const Index i = g.in_set(set, k);
            const N normal = own.normalised(data[i]);
            channels.add(g.channel_of(i), g.kind == Kind::rms
                                              ? args.stored(incoming[i] * args.stored(normal))
                                              : incoming[i] * normal);
          }
        }
      });
    }
    args.reduce(args.input_grads[port::bias], g.channels, [&](Index channel) {
      Sum<N> sum = args.sum();
      for (Index k = 0; k < g.samples * g.places; ++k) sum += incoming[g.in_channel(channel, k)];
      return sum;
    });
  }

  /// A kernel that takes `mean` before it scales by `rstd` may lose digits among the subnormals.
  N with_underflow(const N& mean, const N& rstd) const {
    if constexpr (N::tracks_error && !is_screen<N>) {
      const N scale = without_error(rstd), unscaled = without_error(mean) / scale;
      if (mean.value() != 0 && std::isfinite(scale.value()) &&
          std::abs(unscaled.value()) < format_of(args.arithmetic.accumulate).smallest_normal())
        return mean + error_of(inexact(unscaled)) * scale;
    }
    return mean;
  }

  void data_gradient(Index set) const {
    const Statistics own = saved_statistics(set);
    const Terms<N> normal = [&](Index k) { return own.normalised(data[g.in_set(set, k)]); };
    const Terms<N> incoming = [&](Index k) {
      const N scaled = weighted(args.result_grads[0][g.in_set(set, k)], g.in_set(set, k));
      return g.kind == Kind::rms ? args.stored(scaled) : scaled;
    };
    const N along_mean =
        g.kind == Kind::rms ? args.zero : sum_of(args, g.length, incoming) / g.length;
    const N products = sum_of(args, g.length, [&](Index k) { return incoming(k) * normal(k); });
    const N along_spread = with_underflow(products / g.length, own.rstd);
    // Some kernels sum the products with the data as it is, and scale afterwards.
    N unscaled = products / own.rstd;
    // Some take the cube of rstd, which underflows long before the gradient does.
    const N rstd = assuming_finite(own.rstd, square(1 / own.rstd) / own.rstd);
    // Or it overflows with that sum.
    const N cubed = products * own.rstd * own.rstd;
    for (const N& step : {cubed, cubed * own.mean, along_mean * g.length * own.mean}) {
      if (has_range) unscaled = assuming_finite(unscaled, step);
    }
    for (Index k = 0; k < g.length; ++k) {
      // Kernels scale the three parts first, so they round or overflow even where they cancel.
      const N own_part = inexact(incoming(k));
      const N gradient = rstd * (own_part - inexact(along_mean) - normal(k) * along_spread);
      args.input_grads[port::data].set(
          g.in_set(set, k),
          assuming_finite(assuming_finite(gradient, unscaled), own_part * own.rstd));
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op : {"layer_norm", "rms_norm", "group_norm", "batch_norm"})
    definitions.add<Reference>(op);
}

}  // namespace consistency::ops::norm
