#include <span>

#include "ops/common/cpu_statistics.hpp"
#include "ops/reduction/op.hpp"

namespace consistency::ops::reduction {
namespace {

using namespace cpu;

/// The terms of one result, gathered into a run.
template <class A>
struct Row {
  std::span<A> x;
  A freedom;

  A count() const { return static_cast<A>(x.size()); }
  auto terms() const {
    return [x = x](Index k) { return x[k]; };
  }
  A sum() const { return tree_sum<A>(std::ssize(x), terms()); }
};

/// `Function<A>` has `value()`, and `to_gradient(y, g)`, which replaces each term by its gradient.
template <template <class> class Function>
struct Reduction {
  template <class A>
  class Of final : public Kernel {
   public:
    explicit Of(const Node& node)
        : split_(split_of(node)), freedom_(node.op->name == "var" ? degrees_of_freedom(node) : 0) {}

    void forward(const Call& call) const override {
      Out<A> output(call.results[0]);
      for_each_row(call,
                   [&](Index result, const Function<A>& row) { output[result] = row.value(); });
    }

    void backward(const Call& call) const override {
      const In<A> output(call.results[0]);
      const In<A> incoming(call.result_grads[0]);
      Out<A> data_grad(call.input_grads[0]);
      for_each_row(call, [&](Index result, const Function<A>& row) {
        row.to_gradient(output[result], incoming[result]);
        A* const first = data_grad.data() + split_.kept(result);
        for (Index k = 0; k < split_.terms(); ++k) first[split_.reduced(k)] += row.x[k];
      });
    }

   private:
    template <class Visit>
    void for_each_row(const Call& call, Visit visit) const {
      const In<A> data(call.inputs[0]);
      std::vector<A> run(split_.terms());
      for (Index result = 0; result < split_.results(); ++result) {
        const Index first = split_.kept(result);
        for (Index k = 0; k < split_.terms(); ++k) run[k] = data[first + split_.reduced(k)];
        visit(result, Function<A>{{run, freedom_}});
      }
    }

    Split split_;
    A freedom_;
  };
};

template <class A>
struct Sum : Row<A> {
  A value() const { return this->sum(); }
  void to_gradient(A /*y*/, A g) const { std::ranges::fill(this->x, g); }
};

template <class A>
struct Mean : Row<A> {
  A value() const { return this->sum() / this->count(); }
  void to_gradient(A /*y*/, A g) const { std::ranges::fill(this->x, g / this->count()); }
};

template <class A>
struct Variance : Row<A> {
  A value() const { return moments<A>(std::ssize(this->x), this->terms()).squares / this->freedom; }
  void to_gradient(A /*y*/, A g) const {
    const A mean = this->sum() / this->count();
    for (A& term : this->x) term = 2 / this->freedom * g * (term - mean);
  }
};

template <class A>
struct Largest : Row<A> {
  A value() const {
    A largest = this->x.front();
    for (const A term : this->x) largest = term > largest || std::isnan(term) ? term : largest;
    return largest;
  }
  /// The stored result may be in a narrower type than the data, so it cannot find the ties.
  void to_gradient(A /*y*/, A g) const {
    const A largest = value();
    const A share = g / static_cast<A>(std::ranges::count(this->x, largest));
    for (A& term : this->x) term = std::isnan(largest) ? largest : term == largest ? share : 0;
  }
};

template <class A>
struct LogSumExp : Row<A> {
  A value() const {
    const auto all = OnlineSoftmax<A>::of(std::ssize(this->x), this->terms());
    return all.shift() + std::log(all.sum);
  }
  void to_gradient(A y, A g) const {
    for (A& term : this->x) term = g * std::exp(term - y);
  }
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Reduction<Sum>::Of>("sum");
  kernels.add<Reduction<Mean>::Of>("mean");
  kernels.add<Reduction<Variance>::Of>("var");
  kernels.add<Reduction<Largest>::Of>("amax");
  kernels.add<Reduction<LogSumExp>::Of>("logsumexp");
}

}  // namespace consistency::ops::reduction
