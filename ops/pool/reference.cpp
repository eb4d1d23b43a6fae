#include "libconsistency/reference/contest.hpp"
#include "libconsistency/reference/definitions.hpp"
#include "ops/pool/op.hpp"

namespace consistency::ops::pool {
namespace {

using namespace reference;

/// One window. Each member has `value()`, and `gradient(g, plane)` to scatter into its plane.
template <class N>
struct Window {
  const Scope<N>& scope;
  const Geometry& g;
  Index first;  ///< Of its plane.
  Index position;

  template <class Visit>
  void for_each_pixel(Visit visit) const {
    for (Index tap = 0; tap < g.windows.taps(); ++tap) {
      if (const Index pixel = g.pixel(position, tap); pixel != Windows::outside) visit(pixel);
    }
  }
};

template <template <class> class Function>
struct Pooling {
  template <class N>
  struct Of {
    Scope<N>& scope;
    const Geometry g{scope.node};
    const Index area = g.output.area();

    Function<N> window(Index i) const {
      return {{scope, g, i / area * g.images.size.area(), i % area}};
    }

    void forward() {
      scope.elements(g.planes() * area,
                     [&](Index i) { scope.results[0].set(i, window(i).value()); });
    }

    void backward() {
      scope.scatter(scope.input_grads[0], g.planes(), g.images.size.area(),
                    [&](Index plane, Scatter<N>& pixels) {
                      for (Index i = plane * area; i < (plane + 1) * area; ++i)
                        window(i).gradient(scope.result_grads[0][i], pixels);
                    });
    }
  };
};

template <class N>
struct Average : Window<N> {
  N value() const {
    Sum<N> sum;
    this->for_each_pixel([&](Index pixel) { sum += this->scope.inputs[0][this->first + pixel]; });
    return sum.total() / this->g.divisor(this->position);
  }

  void gradient(const N& incoming, Scatter<N>& plane) const {
    const N share = incoming / this->g.divisor(this->position);
    this->for_each_pixel([&](Index pixel) { plane.add(pixel, share); });
  }
};

template <class N>
struct Largest : Window<N> {
  Contest<N> contest() const {
    Contest<N> all;
    this->for_each_pixel([&](Index pixel) {
      all.enter({0, this->first + pixel}, this->scope.inputs[0][this->first + pixel]);
    });
    return all;
  }

  N value() const { return contest().maximum(); }

  void gradient(const N& incoming, Scatter<N>& plane) const {
    contest().share(
        this->scope, incoming, Contest<N>::Tie::goes_to_first,
        [&](Entry entry, const N& share) { plane.add(entry.element - this->first, share); });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Pooling<Largest>::Of>("max_pool2d");
  definitions.add<Pooling<Average>::Of>("avg_pool2d");
}

}  // namespace consistency::ops::pool
