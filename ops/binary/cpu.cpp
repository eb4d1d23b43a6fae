#include "ops/binary/op.hpp"
#include "ops/common/cpu_statistics.hpp"

namespace consistency::ops::binary {
namespace {

using namespace cpu;

/// `Function<A>` has `value(a, b)`, and `for_a(a, b, g)` and `for_b(a, b, g)` for the gradients.
template <template <class> class Function>
struct Elementwise {
  template <class A>
  class Of final : public Kernel {
   public:
    explicit Of(const Node& node) : g_(node) {}

    void forward(const Call& call) const override {
      const In<A> a(call.inputs[port::a]);
      const In<A> b(call.inputs[port::b]);
      Out<A> output(call.results[0]);
      for (Index i = 0; i < g_.size(); ++i)
        output[i] = Function<A>::value(a[g_.a.source(i)], b[g_.b.source(i)]);
    }

    void backward(const Call& call) const override {
      gradient<Function<A>::for_a>(call, port::a);
      gradient<Function<A>::for_b>(call, port::b);
    }

   private:
    template <auto Part>
    void gradient(const Call& call, int input) const {
      Out<A> grad(call.input_grads[input]);
      if (!grad) return;
      const In<A> a(call.inputs[port::a]);
      const In<A> b(call.inputs[port::b]);
      const In<A> incoming(call.result_grads[0]);
      const Split& uses = g_.uses(input);
      for (Index element = 0; element < uses.results(); ++element) {
        const auto term = [&, first = uses.kept(element)](Index use) {
          const Index i = first + uses.reduced(use);
          return Part(a[g_.a.source(i)], b[g_.b.source(i)], incoming[i]);
        };
        grad[element] +=
            uses.terms() == 1 ? term(0) : tree_sum<A, std::function<A(Index)>>(uses.terms(), term);
      }
    }

    Geometry g_;
  };
};

template <class A>
struct Add {
  static A value(A a, A b) { return a + b; }
  static A for_a(A /*a*/, A /*b*/, A g) { return g; }
  static A for_b(A /*a*/, A /*b*/, A g) { return g; }
};

template <class A>
struct Sub : Add<A> {
  static A value(A a, A b) { return a - b; }
  static A for_b(A /*a*/, A /*b*/, A g) { return -g; }
};

template <class A>
struct Mul {
  static A value(A a, A b) { return a * b; }
  static A for_a(A /*a*/, A b, A g) { return g * b; }
  static A for_b(A a, A /*b*/, A g) { return g * a; }
};

template <class A>
struct Div {
  static A value(A a, A b) { return a / b; }
  static A for_a(A /*a*/, A b, A g) { return g / b; }
  static A for_b(A a, A b, A g) { return -g * (a / b / b); }
};

template <class A>
struct Pow {
  static A value(A a, A b) { return std::pow(a, b); }
  static A for_a(A a, A b, A g) { return b == 0 ? 0 : g * (b * std::pow(a, b - 1)); }
  static A for_b(A a, A b, A g) {
    return a == 0 && b >= 0 ? 0 : g * (std::pow(a, b) * std::log(a));
  }
};

template <class A>
struct Maximum {
  static A value(A a, A b) { return a < b || std::isnan(b) ? b : a; }
  static A for_a(A a, A b, A g) { return a < b ? 0 : a == b ? g / 2 : g; }
  static A for_b(A a, A b, A g) { return for_a(b, a, g); }
};

template <class A>
struct Remainder : Add<A> {
  static bool wraps(A rest, A b) { return rest != 0 && (rest < 0) != (b < 0); }
  static A value(A a, A b) {
    const A rest = std::fmod(a, b);
    return wraps(rest, b) ? rest + b : rest;
  }
  static A for_b(A a, A b, A g) {
    const A rest = std::fmod(a, b);
    return -g * (b == 0 ? a / b : std::nearbyint((a - rest) / b) - A(wraps(rest, b)));
  }
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Elementwise<Add>::Of>("add");
  kernels.add<Elementwise<Sub>::Of>("sub");
  kernels.add<Elementwise<Mul>::Of>("mul");
  kernels.add<Elementwise<Div>::Of>("div");
  kernels.add<Elementwise<Pow>::Of>("pow");
  kernels.add<Elementwise<Maximum>::Of>("maximum");
  kernels.add<Elementwise<Remainder>::Of>("remainder");
}

}  // namespace consistency::ops::binary
