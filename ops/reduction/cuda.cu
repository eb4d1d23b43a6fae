#include "cuda/kernels/kernels.cuh"
#include "ops/reduction/op.hpp"

namespace consistency::ops::reduction {
namespace {

using namespace gpu;

// Each reduction maps a term to a `State` with `of(x)`, and merges states with `+`. Its
// `value(state)` and `gradient(state, x, g)` use the merged state.

template <class A>
struct Counts {
  A terms, freedom;
};

template <class A>
struct Sum : Counts<A> {
  using State = A;
  __device__ static A of(A x) { return x; }
  __device__ A value(A total) const { return total; }
  __device__ A gradient(A /*total*/, A /*x*/, A g) const { return g; }
};

template <class A>
struct Mean : Sum<A> {
  __device__ A value(A total) const { return total / this->terms; }
  __device__ A gradient(A /*total*/, A /*x*/, A g) const { return g / this->terms; }
};

template <class A>
struct Variance : Counts<A> {
  struct State {
    Welford<A> moments;
    A total;  ///< Unlike Welford's mean, this keeps an infinity.

    __device__ State operator+(const State& other) const {
      return {moments + other.moments, total + other.total};
    }
  };
  /// An infinite term makes the squares NaN.
  __device__ static State of(A x) { return {{1, x, 0 * x}, x}; }
  __device__ A value(const State& all) const { return all.moments.squares / this->freedom; }
  __device__ A gradient(const State& all, A x, A g) const {
    return 2 / this->freedom * g * (x - all.total / this->terms);
  }
};

template <class A>
struct Largest : Counts<A> {
  struct State {
    A max, ties;

    __device__ State operator+(const State& other) const {
      if (ties == 0 || other.ties == 0) return ties == 0 ? other : *this;
      if (max == other.max) return {max, ties + other.ties};
      return max > other.max || isnan(max) ? *this : other;
    }
  };
  __device__ static State of(A x) { return {x, 1}; }
  __device__ A value(const State& all) const { return all.max; }
  __device__ A gradient(const State& all, A x, A g) const {
    return isnan(all.max) ? all.max : x == all.max ? g / all.ties : A{0};
  }
};

template <class A>
struct LogSumExp : Counts<A> {
  using State = OnlineSoftmax<A>;
  __device__ static State of(A x) { return State::of(x); }
  __device__ A value(const State& all) const { return all.log_sum(); }
  __device__ A gradient(const State& all, A x, A g) const { return g * exp(x - all.log_sum()); }
};

/// A block for each result. With `incoming`, it goes on to the gradient of each term.
template <class A, class Member>
__global__ void reduce(Member member, Split split, In<A> data, In<A> incoming, Out<A> target) {
  for (const Index result : block_stride(split.results())) {
    const Index first = split.kept(result);
    typename Member::State state{};
    for (const Index k : thread_stride(split.terms()))
      state = state + Member::of(data[first + split.reduced(k)]);
    state = shared_sum(state);
    if (!incoming) {
      if (threadIdx.x == 0) target.store(result, member.value(state));
      continue;
    }
    for (const Index k : thread_stride(split.terms())) {
      const Index i = first + split.reduced(k);
      target.store(i, member.gradient(state, data[i], incoming[result]));
    }
  }
}

template <template <class> class Member>
struct Reduction {
  template <class A>
  class Of final : public Kernel {
   public:
    explicit Of(const Node& node) : split_(split_of(node)) {
      member_.terms = static_cast<A>(split_.terms());
      if (node.op->name == "var") member_.freedom = degrees_of_freedom(node);
    }

    void forward(const Call& call) const override { run(call, {}, Out<A>(call.results[0])); }
    void backward(const Call& call) const override {
      run(call, In<A>(call.result_grads[0]), Out<A>(call.input_grads[0]));
    }

   private:
    void run(const Call& call, In<A> incoming, Out<A> target) const {
      launch_blocks<reduce<A, Member<A>>>(split_.results(), reduction_block(split_.terms()),
                                          member_, split_, In<A>(call.inputs[0]), incoming, target);
    }

    Split split_;
    Member<A> member_{};
  };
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
