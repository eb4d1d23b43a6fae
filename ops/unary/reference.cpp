#include "libconsistency/reference/definitions.hpp"

namespace consistency::ops::unary {
namespace {

using namespace reference;

/// `Function` has `value(x, i)` and `gradient(x, incoming, i)`, for element number i.
template <template <class> class Function>
struct Elementwise {
  template <class N>
  struct Of {
    Scope<N>& scope;
    const Function<N> function{scope.node};
    const Reader<N>& data = scope.inputs[0];
    const Index size = element_count(scope.node.shape(0));

    void forward() {
      scope.elements(size, [&](Index i) { scope.results[0].set(i, function.value(data[i], i)); });
    }

    void backward() {
      scope.elements(size, [&](Index i) {
        scope.input_grads[0].set(i, function.gradient(data[i], scope.result_grads[0][i], i));
      });
    }
  };
};

template <class N>
struct Relu {
  const Node& node;

  static Site site(Index i) { return {"the input", "zero", 0, i}; }
  N value(const N& x, Index i) const { return at_least(x, 0, site(i)); }
  N gradient(const N& x, const N& incoming, Index i) const {
    return slope_at_kink<N>(x, 0, 0, incoming, site(i));
  }
};

template <class N>
struct Cast {
  const Node& node;
  const std::optional<DType> dtype = parse_dtype(node.attributes.choice("dtype"));

  N value(const N& x, Index /*i*/) const { return dtype ? rounded_to(x, *dtype) : x; }
  N gradient(const N& /*x*/, const N& incoming, Index i) const { return value(incoming, i); }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Elementwise<Relu>::Of>("relu");
  definitions.add<Elementwise<Cast>::Of>("cast");
}

}  // namespace consistency::ops::unary
