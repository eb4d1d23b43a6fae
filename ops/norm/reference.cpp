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

  struct Statistics {
    N mean, squares, rstd;

    N normalised(const N& x) const { return (x - mean) * rstd; }
  };

  N reciprocal_root(const N& variance) const { return 1 / sqrt(variance + N::constant(g.eps)); }

  Statistics statistics(Index set) const {
    const Terms<N> x = [&](Index k) { return data[g.in_set(set, k)]; };
    if (g.kind == Kind::rms) {
      const N squares = sum_of<N>(g.length, [&](Index k) { return square(x(k)); });
      return {0, squares, reciprocal_root(squares / g.length)};
    }
    const Moments<N> moments(g.length, x);
    return {moments.mean, moments.squares, reciprocal_root(moments.squares / g.length)};
  }

  /// Kernels fold the mean into a shift, which rounds it.
  Statistics running_statistics(Index set) const {
    return {inexact(args.inputs[port::running_mean][set]), 0,
            reciprocal_root(args.inputs[port::running_var][set])};
  }

  /// The backward pass may get them back from the storage type.
  Statistics saved_statistics(Index set) const {
    const Statistics own = statistics(set);
    return {stored(own.mean), 0, stored(own.rstd)};
  }

  N weighted(const N& value, Index i) const {
    return weight ? value * weight[g.channel_of(i)] : value;
  }

  void forward() {
    const bool infers = has_running && args.phase == Phase::predict;
    args.slices(g.sets, [&](Index set) {
      const Statistics own = infers ? running_statistics(set) : statistics(set);
      for (Index k = 0; k < g.length; ++k) {
        const Index i = g.in_set(set, k);
        const N normal = own.normalised(data[i]);
        // RMS norm is often rounded before its weight.
        const N scaled = weighted(g.kind == Kind::rms && weight ? stored(normal) : normal, i);
        args.results[result::output].set(i, bias ? scaled + bias[g.channel_of(i)] : scaled);
      }
      if (has_running) update_running(set, own, infers || g.length == 0);
      if (g.kind == Kind::layer) args.results[result::mean].set(set, stored(own.mean));
      if (g.kind == Kind::layer || g.kind == Kind::rms)
        args.results[result::rstd].set(set, stored(own.rstd));
    });
  }

  void update_running(Index set, const Statistics& batch, bool keeps) const {
    const N share = N::constant(g.momentum);
    const auto update = [&](int input, int output, const N& fresh) {
      const N old = args.inputs[input][set];
      args.results[output].set(set, keeps ? old : (1 - share) * old + share * fresh);
    };
    update(port::running_mean, result::running_mean, batch.mean);
    update(port::running_var, result::running_var, batch.squares / (g.length - 1));
  }

  void backward() {
    const Reader<N>& incoming = args.result_grads[0];
    if (args.input_grads[port::data]) args.slices(g.sets, [&](Index set) { data_gradient(set); });
    if (const Writer<N>& weight_grad = args.input_grads[port::weight]) {
      args.scatter(weight_grad, 1, g.channels, [&](Index /*plane*/, Scatter<N>& channels) {
        for (Index set = 0; set < g.sets; ++set) {
          const Statistics own = saved_statistics(set);
          for (Index k = 0; k < g.length; ++k) {
            const Index i = g.in_set(set, k);
            const N normal = own.normalised(data[i]);
            channels.add(g.channel_of(i), g.kind == Kind::rms ? stored(incoming[i] * stored(normal))
                                                              : incoming[i] * normal);
          }
        }
      });
    }
    if (const Writer<N>& bias_grad = args.input_grads[port::bias]) {
      args.slices(g.channels, [&](Index channel) {
        Sum<N> sum;
        for (Index k = 0; k < g.samples * g.places; ++k) sum += incoming[g.in_channel(channel, k)];
        bias_grad.set(channel, sum);
      });
    }
  }

  void data_gradient(Index set) const {
    const Statistics own = saved_statistics(set);
    const Terms<N> normal = [&](Index k) { return own.normalised(data[g.in_set(set, k)]); };
    const Terms<N> incoming = [&](Index k) {
      const N scaled = weighted(args.result_grads[0][g.in_set(set, k)], g.in_set(set, k));
      return g.kind == Kind::rms ? stored(scaled) : scaled;
    };
    const N along_mean = g.kind == Kind::rms ? N(0) : sum_of<N>(g.length, incoming) / g.length;
    const N along_spread =
        sum_of<N>(g.length, [&](Index k) { return incoming(k) * normal(k); }) / g.length;
    // Some kernels sum the products with the data as it is, and scale afterwards.
    const N unscaled = along_spread * g.length / own.rstd;
    // Some take the cube of rstd, which underflows long before the gradient does.
    const N rstd = assuming_finite(own.rstd, square(1 / own.rstd) / own.rstd);
    for (Index k = 0; k < g.length; ++k) {
      // Kernels scale the three parts first, so they round even where they cancel exactly.
      args.input_grads[port::data].set(
          g.in_set(set, k), assuming_finite(rstd * (inexact(incoming(k)) - inexact(along_mean) -
                                                    normal(k) * along_spread),
                                            unscaled));
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op : {"layer_norm", "rms_norm", "group_norm", "batch_norm"})
    definitions.add<Reference>(op);
}

}  // namespace consistency::ops::norm
