#include "ops/common/cpu.hpp"

#include "ops/common/axes.hpp"

namespace consistency::ops::scan {
namespace {

using namespace cpu;

template <class A>
class Cumsum final : public Kernel {
 public:
  explicit Cumsum(const Node& node) : lines_(node.shape(0), axis_of(node, "dim")) {}

  void forward(const Call& call) const override {
    scan(In<A>(call.inputs[0]), Out<A>(call.results[0]).data(), false);
  }
  void backward(const Call& call) const override {
    scan(In<A>(call.result_grads[0]), Out<A>(call.input_grads[0]).data(), true);
  }

 private:
  /// All the lines of one block advance together, a vector at a time.
  void scan(const In<A>& from, A* to, bool reversed) const {
    std::vector<A> sums(lines_.inner);
    for (Index block = 0; block < lines_.outer; ++block) {
      std::ranges::fill(sums, 0);
      for (Index k = 0; k < lines_.length; ++k) {
        const Index first =
            (block * lines_.length + (reversed ? lines_.length - 1 - k : k)) * lines_.inner;
        for (Index j = 0; j < lines_.inner; ++j) to[first + j] += sums[j] += from[first + j];
      }
    }
  }

  Lines lines_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Cumsum>("cumsum"); }

}  // namespace consistency::ops::scan
