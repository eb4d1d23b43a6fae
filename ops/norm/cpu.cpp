#include "ops/common/cpu_statistics.hpp"
#include "ops/norm/op.hpp"

namespace consistency::ops::norm {
namespace {

using namespace cpu;

template <class A>
class Normalise final : public Kernel {
 public:
  explicit Normalise(const Node& node) : g_(node) {}

  Contract contract() const override { return saves_statistics(g_, dtype_of<A>); }

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    measure(call, data);
    const A* const mean = call.buffers[saved::mean].as<A>();
    const A* const rstd = call.buffers[saved::rstd].as<A>();
    const In<A> weight(call.inputs[port::weight]);
    const In<A> bias(call.inputs[port::bias]);
    Out<A> output(call.results[result::output]);
    for_each_element([&](Index i, Index set, Index channel) {
      output[i] = (data[i] - mean[set]) * rstd[set] * (weight ? weight[channel] : 1) +
                  (bias ? bias[channel] : 0);
    });
  }

  void backward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    const In<A> weight(call.inputs[port::weight]);
    const In<A> incoming(call.result_grads[0]);
    const A* const mean = call.buffers[saved::mean].as<A>();
    const A* const rstd = call.buffers[saved::rstd].as<A>();
    const auto normal = [&](Index i, Index set) { return (data[i] - mean[set]) * rstd[set]; };
    const auto scaled = [&](Index i) {
      return weight ? incoming[i] * weight[g_.channel_of(i)] : incoming[i];
    };

    Out<A> data_grad(call.input_grads[port::data]);
    for (Index set = 0; data_grad && set < g_.sets; ++set) {
      const auto average = [&](auto term) {
        return tree_sum<A>(g_.length, [&](Index k) { return term(g_.in_set(set, k)); }) /
               static_cast<A>(g_.length);
      };
      const A along_mean = g_.kind == Kind::rms ? 0 : average(scaled);
      const A along_spread = average([&](Index i) { return scaled(i) * normal(i, set); });
      for (Index k = 0; k < g_.length; ++k) {
        const Index i = g_.in_set(set, k);
        data_grad[i] += rstd[set] * (scaled(i) - along_mean - normal(i, set) * along_spread);
      }
    }

    Out<A> weight_grad(call.input_grads[port::weight]);
    Out<A> bias_grad(call.input_grads[port::bias]);
    for_each_element([&](Index i, Index set, Index channel) {
      if (weight_grad) weight_grad[channel] += incoming[i] * normal(i, set);
      if (bias_grad) bias_grad[channel] += incoming[i];
    });
  }

 private:
  template <class Visit>
  void for_each_element(Visit visit) const {
    for (Index first = 0; first < g_.elements(); first += g_.places) {
      const Index set = g_.set_of(first);
      const Index channel = g_.channel_of(first);
      for (Index i = first; i < first + g_.places; ++i) visit(i, set, channel);
    }
  }

  Moments<A> moments_of(const In<A>& data, Index set) const {
    const auto x = [&](Index k) { return data[g_.in_set(set, k)]; };
    if (g_.kind != Kind::rms) return moments<A>(g_.length, x);
    return {static_cast<A>(g_.length), 0,
            tree_sum<A>(g_.length, [&](Index k) { return x(k) * x(k); })};
  }

  /// Fills the saved statistics, and the results that show them.
  void measure(const Call& call, const In<A>& data) const {
    const bool has_running = g_.kind == Kind::batch && call.inputs[port::running_mean];
    const bool infers = has_running && (call.phase == Phase::predict || g_.length == 0);
    Out<A> first(call.results[result::mean],
                 has_running ? call.inputs[port::running_mean] : View{});
    Out<A> second(call.results[result::rstd],
                  has_running ? call.inputs[port::running_var] : View{});
    const auto momentum = static_cast<A>(g_.momentum);
    for (Index set = 0; set < g_.sets; ++set) {
      const Moments<A> own =
          infers ? Moments<A>{1, first[set], second[set]} : moments_of(data, set);
      const A rstd = 1 / std::sqrt(own.squares / own.count + static_cast<A>(g_.eps));
      call.buffers[saved::mean].as<A>()[set] = own.mean;
      call.buffers[saved::rstd].as<A>()[set] = rstd;
      if (!has_running) {
        if (first) first[set] = own.mean;
        if (second) second[set] = rstd;
      } else if (!infers) {
        first[set] = momentum * own.mean + (1 - momentum) * first[set];
        second[set] = momentum * (own.squares / (own.count - 1)) + (1 - momentum) * second[set];
      }
    }
  }

  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) {
  for (const char* op : {"layer_norm", "rms_norm", "group_norm", "batch_norm"})
    kernels.add<Normalise>(op);
}

}  // namespace consistency::ops::norm
