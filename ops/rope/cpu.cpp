#include "ops/common/cpu.hpp"

#include <cmath>

#include "ops/rope/op.hpp"

namespace consistency::ops::rope {
namespace {

using namespace cpu;

template <class A>
class Rope final : public Kernel {
 public:
  explicit Rope(const Node& node) : g_(node) {
    for (Index entry = 0; entry < g_.positions * g_.pairs(); ++entry) {
      const A frequency = 1 / std::pow(static_cast<A>(g_.base), static_cast<A>(entry % g_.pairs()) /
                                                                    static_cast<A>(g_.pairs()));
      const Index position = entry / g_.pairs();
      cosines_.push_back(std::cos(static_cast<A>(position) * frequency));
      sines_.push_back(std::sin(static_cast<A>(position) * frequency));
    }
  }

  void forward(const Call& call) const override {
    turn(In<A>(call.inputs[0]), Out<A>(call.results[0]).data(), 1);
  }
  void backward(const Call& call) const override {
    turn(In<A>(call.result_grads[0]), Out<A>(call.input_grads[0]).data(), -1);
  }

 private:
  void turn(const In<A>& from, A* to, A direction) const {
    for (Index row = 0; row < g_.rows; ++row) {
      const Index table = row % g_.positions * g_.pairs();
      for (Index pair = 0; pair < g_.pairs(); ++pair) {
        const Index x = g_.first_of(row, pair);
        const Index y = x + g_.gap();
        const A sine = direction * sines_[table + pair];
        to[x] += from[x] * cosines_[table + pair] - from[y] * sine;
        to[y] += from[y] * cosines_[table + pair] + from[x] * sine;
      }
    }
  }

  Geometry g_;
  std::vector<A> cosines_, sines_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Rope>("rope"); }

}  // namespace consistency::ops::rope
