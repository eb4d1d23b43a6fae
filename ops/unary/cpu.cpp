#include "ops/common/cpu.hpp"

#include <cmath>
#include <numbers>

#include "ops/unary/op.hpp"

namespace consistency::ops::unary {
namespace {

using namespace cpu;

/// `Function<A>` has `value(x)` and `gradient(x, y, g)`, for the result y and its gradient g.
template <template <class> class Function>
struct Elementwise {
  template <class A>
  class Of final : public Kernel {
   public:
    explicit Of(const Node& node) : function_{Settings(node)} {}

    void forward(const Call& call) const override {
      in_parallel(call.inputs[0].size, light_grain, [&](Index first, Index end) {
        const In<A> data(call.inputs[0].part(first, end));
        Out<A> output(call.results[0].part(first, end), Out<A>::unset);
        for (Index i = 0; i < end - first; ++i) output[i] = function_.value(data[i]);
      });
    }

    void backward(const Call& call) const override {
      in_parallel(call.inputs[0].size, light_grain, [&](Index first, Index end) {
        const In<A> data(call.inputs[0].part(first, end));
        const In<A> output(call.results[0].part(first, end));
        const In<A> incoming(call.result_grads[0].part(first, end));
        Gradient piece = call.input_grads[0];
        piece.view = piece.view.part(first, end);
        Out<A> data_grad(piece);
        for (Index i = 0; i < end - first; ++i)
          data_grad[i] += function_.gradient(data[i], output[i], incoming[i]);
      });
    }

   private:
    Function<A> function_;
  };
};

template <class A>
struct Relu : Settings {
  A value(A x) const { return x < 0 ? 0 : x; }
  A gradient(A x, A /*y*/, A g) const { return x <= 0 ? 0 : g; }
};

template <class A>
struct Gelu : Settings {
  static constexpr A half = 0.5;
  static constexpr A cubic = gelu_cubic;
  static constexpr A beta = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

  A integral(A x) const {
    return half * (1 + (approximate ? std::tanh(beta * (x + cubic * x * x * x))
                                    : std::erf(x / std::numbers::sqrt2_v<A>)));
  }
  A value(A x) const { return x * integral(x); }
  A gradient(A x, A /*y*/, A g) const {
    const A p = integral(x);
    const A density = approximate ? 2 * p * (1 - p) * beta * (1 + 3 * cubic * x * x)
                                  : half * beta * std::exp(-half * x * x);
    return g * (p + x * density);
  }
};

template <class A>
struct Sigmoid : Settings {
  static A value(A x) { return 1 / (1 + std::exp(-x)); }
  A gradient(A /*x*/, A y, A g) const { return g * (1 - y) * y; }
};

template <class A>
struct Silu : Settings {
  A value(A x) const { return x / (1 + std::exp(-x)); }
  A gradient(A x, A /*y*/, A g) const {
    const A s = Sigmoid<A>::value(x);
    return g * s * (1 + x * (1 - s));
  }
};

template <class A>
struct Tanh : Settings {
  A value(A x) const { return std::tanh(x); }
  A gradient(A /*x*/, A y, A g) const { return g * (1 - y * y); }
};

template <class A>
struct Exp : Settings {
  A value(A x) const { return std::exp(x); }
  A gradient(A /*x*/, A y, A g) const { return g * y; }
};

template <class A>
struct Log : Settings {
  A value(A x) const { return std::log(x); }
  A gradient(A x, A /*y*/, A g) const { return g / x; }
};

template <class A>
struct Sqrt : Settings {
  A value(A x) const { return std::sqrt(x); }
  A gradient(A /*x*/, A y, A g) const { return g / (2 * y); }
};

template <class A>
struct Rsqrt : Settings {
  A value(A x) const { return 1 / std::sqrt(x); }
  A gradient(A /*x*/, A y, A g) const { return -g / 2 * (y * y * y); }
};

template <class A>
struct Abs : Settings {
  A value(A x) const { return std::abs(x); }
  A gradient(A x, A /*y*/, A g) const { return g * (A(x > 0) - A(x < 0)); }
};

template <class A>
struct Round : Settings {
  A value(A x) const { return std::nearbyint(x); }
  A gradient(A /*x*/, A /*y*/, A /*g*/) const { return 0; }
};

template <class A>
struct Floor : Settings {
  A value(A x) const { return std::floor(x); }
  A gradient(A /*x*/, A /*y*/, A /*g*/) const { return 0; }
};

template <class A>
struct Clamp : Settings {
  A value(A x) const { return std::min(std::max(x, A(min)), A(max)); }
  A gradient(A x, A /*y*/, A g) const { return x >= A(min) && x <= A(max) ? g : 0; }
};

template <class A>
struct Cast : Settings {
  A value(A x) const {
    return static_cast<A>(stored_value(dtype, std::clamp<double>(x, min, max)));
  }
  A gradient(A /*x*/, A /*y*/, A g) const { return value(g); }
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Elementwise<Relu>::Of>("relu");
  kernels.add<Elementwise<Gelu>::Of>("gelu");
  kernels.add<Elementwise<Silu>::Of>("silu");
  kernels.add<Elementwise<Sigmoid>::Of>("sigmoid");
  kernels.add<Elementwise<Tanh>::Of>("tanh");
  kernels.add<Elementwise<Exp>::Of>("exp");
  kernels.add<Elementwise<Log>::Of>("log");
  kernels.add<Elementwise<Sqrt>::Of>("sqrt");
  kernels.add<Elementwise<Rsqrt>::Of>("rsqrt");
  kernels.add<Elementwise<Abs>::Of>("abs");
  kernels.add<Elementwise<Round>::Of>("round");
  kernels.add<Elementwise<Floor>::Of>("floor");
  kernels.add<Elementwise<Clamp>::Of>("clamp");
  kernels.add<Elementwise<Cast>::Of>("cast");
}

}  // namespace consistency::ops::unary
