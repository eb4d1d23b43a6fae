#include "libconsistency/eval/max_candidates.hpp"
#include "ops/common/formulas.hpp"
#include "ops/reduction/op.hpp"

namespace consistency::ops::reduction {
namespace {

using namespace reference;

/// The terms of one result. Each reduction derives from this, and adds `value()` and
/// `gradient(g, give)`, which calls `give(term, its gradient)`.
template <class N>
struct Row {
  using Give = std::function<void(Index, const N&)>;

  const NodeArgs<N>& args;
  Index count;
  Terms<N> x;
  std::function<Index(Index)> element;

  N stored(const N& value) const { return args.stored(value); }
  void give_each(const Give& give, const Terms<N>& gradient) const {
    for (Index k = 0; k < count; ++k) give(element(k), gradient(k));
  }
};

template <template <class> class Function>
struct Reduction {
  template <class N>
  struct Of {
    NodeArgs<N>& args;
    const Split split = split_of(args.node);

    Function<N> row(Index result) const {
      const auto element = [this, first = split.kept(result)](Index k) {
        return first + split.reduced(k);
      };
      return {{args, split.terms(), [this, element](Index k) { return args.inputs[0][element(k)]; },
               element}};
    }

    void forward() {
      args.reduce(args.results[0], split.results(),
                  [&](Index result) { return row(result).value(); });
    }

    void backward() {
      const auto is_wanted = [&](Index result) {
        for (Index k = 0; k < split.terms(); ++k) {
          if (args.input_grads[0].wants(split.kept(result) + split.reduced(k))) return true;
        }
        return false;
      };
      args.slices(split.results(), is_wanted, [&](Index result) {
        row(result).gradient(args.result_grads[0][result], [&](Index i, const N& gradient) {
          args.input_grads[0].set(i, gradient);
        });
      });
    }
  };
};

template <class N>
struct Total : Row<N> {
  N value() const { return sum_of(this->args, this->count, this->x); }
  void gradient(const N& g, const typename Row<N>::Give& give) const {
    this->give_each(give, [&](Index /*k*/) { return g; });
  }
};

template <class N>
struct Mean : Row<N> {
  N value() const { return sum_of(this->args, this->count, this->x) / this->count; }
  void gradient(const N& g, const typename Row<N>::Give& give) const {
    this->give_each(give, [&](Index /*k*/) { return g / this->count; });
  }
};

/// A mean that good kernels keep in the storage type. Far from zero its one rounding outweighs all
/// else, so it gets its true limit of half a step, and not 8σ, which is over two steps.
template <class N>
N stored_mean(const NodeArgs<N>& args, const N& mean) {
  const Arithmetic& arithmetic = args.arithmetic;
  if (!N::tracks_error || !is_narrower(arithmetic.dtype, arithmetic.accumulate) ||
      !args.allows(Freedom::stored_intermediates))
    return args.stored(mean);
  const double step = format_of(arithmetic.dtype).ulp(static_cast<double>(mean.value()));
  return mean.off_by(arithmetic.rounds_stochastically_to(arithmetic.dtype) ? step : step / 2);
}

// Autograd builds the next two gradients from other operators, and so stores each step.

template <class N>
struct Variance : Row<N> {
  N freedom = this->args.constant(degrees_of_freedom(this->args.node));

  N value() const { return Moments<N>(this->args, this->count, this->x).squares / freedom; }
  void gradient(const N& g, const typename Row<N>::Give& give) const {
    const N mean =
        stored_mean(this->args, inexact(sum_of(this->args, this->count, this->x) / this->count));
    const N factor = this->stored(2 / freedom * g);
    this->give_each(give, [&](Index k) { return factor * this->stored(this->x(k) - mean); });
  }
};

template <class N>
struct LogSumExp : Row<N> {
  N value() const {
    const Exponentials<N> all(this->args, this->count, this->x);
    if (!std::isinf(all.shift.value())) return all.log_sum();
    return log(sum_of(this->args, this->count, [&](Index k) { return exp(this->x(k)); }));
  }
  void gradient(const N& g, const typename Row<N>::Give& give) const {
    const N result = this->stored(value());
    this->give_each(
        give, [&](Index k) { return g * this->stored(exp(this->stored(this->x(k) - result))); });
  }
};

template <class N>
struct Largest : Row<N> {
  MaxCandidates<N> candidates() const {
    MaxCandidates<N> all;
    for (Index k = 0; k < this->count; ++k) all.add({0, this->element(k)}, this->x(k));
    return all;
  }

  N value() const { return candidates().maximum(); }
  void gradient(const N& g, const typename Row<N>::Give& give) const {
    const MaxCandidates<N> all = candidates();
    if (all.has_nan()) return this->give_each(give, [&](Index /*k*/) { return all.maximum(); });
    std::set<Index> given;
    all.share(this->args, g, MaxCandidates<N>::Tie::split_evenly,
              [&](InputElement where, const N& share) {
                given.insert(where.element);
                give(where.element, share);
              });
    for (Index k = 0; k < this->count; ++k) {
      if (!given.contains(this->element(k))) give(this->element(k), this->args.zero);
    }
  }
};

template <class N>
struct Smallest : Row<N> {
  Largest<N> negated{
      {this->args, this->count, [x = this->x](Index k) { return -x(k); }, this->element}};

  N value() const { return -negated.value(); }
  void gradient(const N& g, const typename Row<N>::Give& give) const { negated.gradient(g, give); }
};

template <class N>
struct Product : Row<N> {
  /// The product of the first k terms, for each k.
  std::vector<N> running() const {
    std::vector<N> products{this->args.whole(1)};
    for (Index k = 0; k < this->count; ++k) products.push_back(products.back() * this->x(k));
    return products;
  }

  N value() const { return running().back(); }

  /// Autograd divides the stored result by each term, unless one is zero.
  void gradient(const N& g, const typename Row<N>::Give& give) const {
    const std::vector<N> before = running();
    N after = this->args.whole(1);
    for (Index k = this->count; k-- > 0; after = after * this->x(k)) {
      give(this->element(k), before.back().value() == 0
                                 ? g * this->stored(this->stored(before[k]) * this->stored(after))
                                 : g * this->stored(this->stored(before.back()) / this->x(k)));
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  definitions.add<Reduction<Total>::Of>("sum");
  definitions.add<Reduction<Mean>::Of>("mean");
  definitions.add<Reduction<Variance>::Of>("var");
  definitions.add<Reduction<Largest>::Of>("amax");
  definitions.add<Reduction<Smallest>::Of>("amin");
  definitions.add<Reduction<Product>::Of>("prod");
  definitions.add<Reduction<LogSumExp>::Of>("logsumexp");
}

}  // namespace consistency::ops::reduction
