#include "libconsistency/eval/definitions.hpp"
#include "libconsistency/eval/max_candidates.hpp"
#include "ops/pool/op.hpp"

namespace consistency::ops::pool {
namespace {

using namespace reference;

struct Planes {
  Sliding windows;
  Index count, pixels, positions, taps;
  bool counts_padding;

  explicit Planes(const Node& node)
      : windows(windows_of(node)),
        count(node.shape(0)[0] * node.shape(0)[1]),
        pixels(windows.pixels()),
        positions(windows.positions()),
        taps(windows.taps()),
        counts_padding(!node.op->has_ties && node.attributes.flag("count_include_pad")) {}

  Index divisor(Index position) const { return windows.taps_inside(position, counts_padding); }
};

/// One window. Each kind of pooling derives from this, and adds `value()` and `gradient(g, plane)`,
/// which scatters into its plane.
template <class N>
struct Window {
  const NodeArgs<N>& args;
  const Planes& g;
  Index first;  ///< The offset of its plane.
  Index position;

  template <class Visit>
  void for_each_pixel(Visit visit) const {
    for (Index tap = 0; tap < g.taps; ++tap) {
      if (const Index pixel = g.windows.pixel(position, tap); pixel != Sliding::outside)
        visit(pixel);
    }
  }
};

template <template <class> class Function>
struct Pooling {
  template <class N>
  struct Of {
    NodeArgs<N>& args;
    const Planes g{args.node};
    const Index area = g.positions;

    Function<N> window(Index i) const { return {{args, g, i / area * g.pixels, i % area}}; }

    void forward() {
      args.fill(args.results[0], g.count * area, [&](Index i) { return window(i).value(); });
    }

    void backward() {
      args.scatter(args.input_grads[0], g.count, g.pixels, [&](Index plane, Scatter<N>& pixels) {
        for (Index i = plane * area; i < (plane + 1) * area; ++i)
          window(i).gradient(args.result_grads[0][i], pixels);
      });
    }
  };
};

template <class N>
struct Average : Window<N> {
  N value() const {
    Sum<N> sum = this->args.sum();
    this->for_each_pixel([&](Index pixel) { sum += this->args.inputs[0][this->first + pixel]; });
    return sum.total() / this->g.divisor(this->position);
  }

  void gradient(const N& incoming, Scatter<N>& plane) const {
    const N share = incoming / this->g.divisor(this->position);
    this->for_each_pixel([&](Index pixel) { plane.add(pixel, share); });
  }
};

template <class N>
struct Largest : Window<N> {
  MaxCandidates<N> candidates() const {
    MaxCandidates<N> all;
    this->for_each_pixel([&](Index pixel) {
      all.add({0, this->first + pixel}, this->args.inputs[0][this->first + pixel]);
    });
    return all;
  }

  N value() const { return candidates().maximum(); }

  void gradient(const N& incoming, Scatter<N>& plane) const {
    candidates().share(
        this->args, incoming, MaxCandidates<N>::Tie::goes_to_first,
        [&](InputElement where, const N& share) { plane.add(where.element - this->first, share); });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const std::string axes : {"1d", "2d", "3d"}) {
    definitions.add<Pooling<Largest>::Of>("max_pool" + axes);
    definitions.add<Pooling<Average>::Of>("avg_pool" + axes);
  }
}

}  // namespace consistency::ops::pool
