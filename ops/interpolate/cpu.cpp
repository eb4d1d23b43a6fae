#include "ops/common/cpu.hpp"

#include "ops/interpolate/op.hpp"

namespace consistency::ops::interpolate {
namespace {

using namespace cpu;

template <class A>
class Resize final : public Kernel {
 public:
  explicit Resize(const Node& node)
      : g_(node),
        rows_(table(g_.images.size.h, g_.output.h)),
        columns_(table(g_.images.size.w, g_.output.w)) {}

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[0]);
    Out<A> output(call.results[0]);
    for_each_output([&](Index i, Index top, Index bottom, A down, const Source& x) {
      const auto along = [&](Index row) {
        return (1 - x.share) * data[row + x.low] + x.share * data[row + x.high];
      };
      output[i] =
          g_.is_nearest ? data[top + x.low] : (1 - down) * along(top) + down * along(bottom);
    });
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    Out<A> data_grad(call.input_grads[0]);
    for_each_output([&](Index i, Index top, Index bottom, A down, const Source& x) {
      const auto along = [&](Index row, A amount) {
        data_grad[row + x.low] += (1 - x.share) * amount;
        if (!g_.is_nearest) data_grad[row + x.high] += x.share * amount;
      };
      along(top, (1 - down) * incoming[i]);
      if (!g_.is_nearest) along(bottom, down * incoming[i]);
    });
  }

 private:
  struct Source {
    Index low, high;
    A share;  ///< The weight of `high`.
  };

  std::vector<Source> table(Index from, Index to) const {
    const A scale = g_.align_corners
                        ? static_cast<A>(from - 1) / static_cast<A>(std::max<Index>(to - 1, 1))
                        : static_cast<A>(from) / static_cast<A>(to);
    const A centre = g_.align_corners ? 0 : 0.5;
    std::vector<Source> sources;
    for (Index i = 0; i < to; ++i) {
      const A coordinate = std::max<A>(scale * (static_cast<A>(i) + centre) - centre, 0);
      const Index low =
          g_.is_nearest ? i * from / to : std::min(static_cast<Index>(coordinate), from - 1);
      sources.push_back(
          {low, std::min(low + 1, from - 1), g_.is_nearest ? 0 : coordinate - static_cast<A>(low)});
    }
    return sources;
  }

  template <class Visit>
  void for_each_output(Visit visit) const {
    for (Index plane = 0, i = 0; plane < g_.planes(); ++plane) {
      const auto row = [&](Index y) { return (plane * g_.images.size.h + y) * g_.images.size.w; };
      for (const Source& y : rows_) {
        for (const Source& x : columns_) visit(i++, row(y.low), row(y.high), y.share, x);
      }
    }
  }

  Geometry g_;
  std::vector<Source> rows_, columns_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Resize>("interpolate"); }

}  // namespace consistency::ops::interpolate
