#include "libconsistency/bounds/solver.hpp"

#include <random>

#include "libconsistency/eval/definitions.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

BoundInputs inputs_of(const Spec& spec, DType dtype, Seed seed) {
  return bound_inputs_of(spec, Precision::usual_for(dtype), seed);
}

TEST_CASE("a few elements get the bounds that they have in the whole tensor") {
  std::mt19937 random(5);
  Index compared = 0;
  for (const auto& file : specs_in("configs/operators")) {
    const std::vector<Spec> cases = load(file, {.edges = random() % 2 == 0});
    for (std::size_t c = random() % 2; c < cases.size(); c += 2) {
      const Spec spec = cases[c].resized(c);
      const BoundInputs inputs = inputs_of(spec, context_dtypes.at(random() % 4), c);
      std::vector<ElementRef> few;
      for (const TensorId id : spec.program.compared(Phase::train)) {
        const Index size = element_count(spec.program.tensors[id].shape);
        for (int i = 0; i < 3 && size > 0; ++i)
          few.push_back({Phase::train, id, static_cast<Index>(random() % size)});
      }

      const std::vector<reference::Estimate> alone = Solver(inputs).estimates(few);
      Solver whole(inputs);
      const Selection all = select_all(spec.program, spec.program.compared(Phase::train));
      whole.prepare_bounds(Phase::train, all);
      for (std::size_t e = 0; e < few.size(); ++e, ++compared) {
        CAPTURE(file, c, few[e].tensor, few[e].element);
        const reference::Estimate among_all =
            whole.bounds(Phase::train, few[e].tensor, all.at(few[e].tensor))
                .estimates.at(few[e].element);
        REQUIRE(error_ratio(alone[e].value, among_all.value, 0) == 0);
        // A table keeps only the leading digits of sigma.
        REQUIRE(error_ratio(alone[e].sigma, among_all.sigma, 1e-6 * among_all.sigma) <= 1);
      }
    }
  }
  CHECK(compared > 1000);
}

/// Doubles its input, and counts the elements that it computes.
struct Counting {
  static inline Index computed = 0;

  template <class N>
  struct Reference {
    reference::NodeArgs<N>& args;

    void forward() {
      args.fill(args.results[0], element_count(args.node.shape(0)), [&](Index i) {
        ++computed;
        return 2 * args.inputs[0][i];
      });
    }
  };
};

TEST_CASE("the solver computes only what it is asked for, and keeps what an explanation needs") {
  constexpr Index size = 10'000;
  const Spec spec = parse(
      R"({"op": "relu", "inputs": {"data": [10000]}, "grad_req": "null", "contexts": ["cpu:f64"]})");
  reference::Definitions definitions;
  definitions.add<Counting::Reference>("relu");
  BoundInputs inputs = inputs_of(spec, DType::f64, 0);
  inputs.definitions = &definitions;

  const TensorId output = spec.program.outputs.front();
  Tensor values(DType::f64, {size});
  for (Index i = 0; i < size; ++i) values.set(i, 2 * inputs.given[0]->at(i) + (i == 100 ? 1 : 0));
  Solver solver(inputs);
  Counting::computed = 0;

  SECTION("a selection") {
    ElementSet some(size);
    for (const Index i : {Index{0}, Index{5000}, size - 1}) some.add(i);
    const Observed observed{output, &values, Phase::train, &some};
    const TensorResult result = solver.judge({&observed, 1}).front();
    CHECK(!result.is_wrong());
    CHECK(result.coverage.elements == 3);
    CHECK(Counting::computed == 3);
  }
  SECTION("a failure") {
    const Observed observed{output, &values};
    const TensorResult result = solver.judge({&observed, 1}).front();
    REQUIRE(result.comparison.worst == 100);
    CHECK(std::exchange(Counting::computed, 0) == size + 2);

    CHECK(solver.detail({Phase::train, output, 100}).bound.estimate.value ==
          2 * inputs.given[0]->at(100));
    CHECK(Counting::computed == 0);
    CHECK(solver.bounds(Phase::train, output, result.judged).truth(0) == values.at(0));
    CHECK(Counting::computed == size - 1);
  }
}

template <class N>
struct Forgetful {
  reference::NodeArgs<N>& args;

  void forward() {
    args.fill(args.results[0], 8, [&](Index i) { return args.inputs[0][i]; });
  }
};

TEST_CASE("an element that a reference leaves out does not pass") {
  const Spec spec = parse(
      R"({"op": "relu", "inputs": {"data": [9]}, "grad_req": "null", "contexts": ["cpu:f32"]})");
  reference::Definitions definitions;
  definitions.add<Forgetful>("relu");
  BoundInputs inputs = inputs_of(spec, GENERATE(DType::f32, DType::f64), 0);
  inputs.definitions = &definitions;
  const Observed observed{spec.program.outputs.front(), inputs.given[0].get()};
  CHECK_THROWS_WITH(Solver(inputs).judge({&observed, 1}), Catch::Contains("left out an element"));
}

}  // namespace
}  // namespace consistency::test
