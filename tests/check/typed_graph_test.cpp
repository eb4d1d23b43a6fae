#include <numeric>

#include "libconsistency/eval/definitions.hpp"
#include "libconsistency/graph/backward.hpp"
#include "libconsistency/graph/builder.hpp"
#include "libconsistency/run/draws.hpp"
#include "ops/builtin.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

// Graphs that are built in code: tensors and nodes with their own types, lists at a port, computed
// indices, and operators that have only a reference.
namespace consistency::test {
namespace {

using reference::NodeArgs;

/// Of each row of a matrix: twice its first element, its largest, and where that is.
template <class N>
struct RowFacts {
  enum : int { doubled, largest, place };

  NodeArgs<N>& args;
  const Index rows = args.node.shape(0)[0];
  const Index width = args.node.shape(0)[1];

  N at(Index row, Index k) const { return args.inputs[0][row * width + k]; }

  /// The places of the two largest.
  std::pair<Index, Index> leaders(Index row) const {
    std::vector<Index> order(width);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](Index k) { return at(row, k).value(); });
    return {order[0], order[1]};
  }

  N if_leading(Index row, const std::function<N(Index)>& value) const {
    const auto [first, second] = leaders(row);
    return is_less(at(row, first), at(row, second), {"it", "the maximum"})
        .pick(value(second), value(first));
  }

  void forward() {
    args.reduce(args.results[doubled], rows, [&](Index row) { return 2 * at(row, 0); });
    args.reduce(args.results[largest], rows,
                [&](Index row) { return if_leading(row, [&](Index k) { return at(row, k); }); });
    args.reduce(args.results[place], rows, [&](Index row) {
      return if_leading(row, [&](Index k) { return args.exactly(k); });
    });
  }

  void backward() {
    const auto incoming = [&](int result, Index row) {
      return args.result_grads[result] ? args.result_grads[result][row] : args.zero;
    };
    args.fill(args.input_grads[0], rows * width, [&](Index i) {
      const Index row = i / width;
      const N share = if_leading(
          row, [&](Index k) { return k == i % width ? incoming(largest, row) : args.zero; });
      return i % width == 0 ? share + 2 * incoming(doubled, row) : share;
    });
  }
};

void add_row_facts(Operators& operators, reference::Definitions& definitions) {
  operators.push_back(
      {.name = "row_facts",
       .inputs = {{"data", "[rows, width]"}},
       .results = {{"doubled", true}, {"largest", true}, {"place", false, DType::i64}},
       .result_shapes = [](const Node& node) {
         const Shape column{node.shape(0)[0], 1};
         return PortShapes{column, column, column};
       }});
  definitions.add<RowFacts>("row_facts");
}

Spec spec_of(Program program, const std::vector<Context>& contexts) {
  Spec spec;
  spec.program = std::move(program);
  for (const TensorId id : spec.program.sources()) spec.draws.push_back({id, Normal{}, {}});
  spec.contexts = contexts;
  return spec;
}

/// out = concat(gather(table, argmax(x * y)), max(x * y), exp(z)), with the product in bf16 and the
/// exponential in f64.
class TypedGraph {
 protected:
  static constexpr Index rows = 40;
  static constexpr Index width = 5;

  TypedGraph() {
    GraphBuilder graph;
    const auto add = [&](const char* op, std::vector<TensorId> inputs, const char* name,
                         const std::map<std::string, AttributeValue>& attributes = {},
                         std::optional<Arithmetic> arithmetic = {}) {
      return graph.add_node(
          make_node(catalogue.require_operator(op), std::move(inputs), attributes, arithmetic),
          name);
    };
    x = graph.add_input({"x", {rows, width}, DType::bf16});
    y = graph.add_input({"y", {rows, width}, DType::bf16});
    table = graph.add_input({"table", {rows, width}});
    z = graph.add_input({"z", {rows, 2}, DType::f64});
    scores = add("mul", {x, y}, "scores", {}, Arithmetic::usual_for(DType::bf16)).front();
    const std::vector<TensorId> facts = add("row_facts", {scores}, "facts");
    largest = facts[1];
    place = facts[2];
    picked = add("gather", {table, place}, "picked", {{"dim", Index{1}}}).front();
    powers = add("exp", {z}, "powers", {}, Arithmetic::usual_for(DType::f64)).front();
    out = add("concat", {picked, largest, powers}, "out", {{"dim", Index{1}}}).front();

    Program program = graph.finish({out, powers});
    add_backward(program, {{x, GradReq::write}, {table, GradReq::write}});
    spec = spec_of(std::move(program), {{"recorded", Precision::usual_for(DType::f32)}});
    sources = own_sources(spec, spec.contexts.front().precision, 0);
  }

  /// What a correct kernel gives, written out here with no help from the references.
  void compute() {
    const Tensor& head = *sources[spec.program.head_grads.front()];
    for (const auto& [id, dtype] : std::map<TensorId, DType>{{scores, DType::bf16},
                                                             {place, DType::i64},
                                                             {powers, DType::f64},
                                                             {out, DType::f32},
                                                             {gradient_of(x), DType::bf16},
                                                             {gradient_of(table), DType::f32}}) {
      const Shape& shape = spec.program.tensors[id].shape;
      results[id] =
          std::make_shared<Tensor>(dtype, shape, std::vector<double>(element_count(shape)));
    }
    for (Index row = 0; row < rows; ++row) {
      Index best = row * width;
      for (Index i = row * width; i < (row + 1) * width; ++i) {
        results[scores]->set(i, sources[x]->at(i) * sources[y]->at(i));
        if (results[scores]->at(i) > results[scores]->at(best)) best = i;
      }
      results[place]->set(row, static_cast<double>(best % width));
      results[out]->set(4 * row, sources[table]->at(best));
      results[out]->set(4 * row + 1, results[scores]->at(best));
      for (const Index k : {0, 1}) {
        results[powers]->set(2 * row + k, std::exp(sources[z]->at(2 * row + k)));
        results[out]->set(4 * row + 2 + k, results[powers]->at(2 * row + k));
      }
      results[gradient_of(table)]->set(best, head.at(4 * row));
      results[gradient_of(x)]->set(
          best, static_cast<double>(BF16(head.at(4 * row + 1))) * sources[y]->at(best));
    }
  }

  CaseReport judge_results(bool may_be_undecided = false) {
    Tensors& recording = spec.contexts.front().recording = Tensors(spec.program.tensors.size());
    for (const auto& [id, values] : results) recording[id] = values;
    return may_be_undecided ? check_allowing_undecided(spec, catalogue)
                            : check(spec, 0, 1, catalogue);
  }

  TensorId gradient_of(TensorId input) const {
    return *std::ranges::find(spec.program.input_grads, input,
                              [&](TensorId id) { return spec.program.tensors[id].gradient_of; });
  }

  const Catalogue catalogue = ops::builtin_catalogue(add_row_facts);
  TensorId x, y, table, z, scores, largest, place, picked, powers, out;
  Spec spec;
  Tensors sources;
  std::map<TensorId, std::shared_ptr<Tensor>> results;
};

Names wrong_tensors(const CaseReport& report) {
  Names names;
  for (const Failure& failure : report.summary.failures) add_once(names, failure.tensor);
  return names;
}

TEST_CASE_METHOD(TypedGraph, "each tensor of a built graph has its own dtype") {
  const std::vector<DType> dtypes = storage_dtypes(spec.program, Precision::usual_for(DType::f16));
  CHECK(dtypes[scores] == DType::bf16);
  CHECK(dtypes[place] == DType::i64);
  CHECK(dtypes[picked] == DType::f16);
  CHECK(dtypes[powers] == DType::f64);
  CHECK(dtypes[gradient_of(x)] == DType::bf16);
  CHECK(spec.program.tensors[out].shape == Shape{rows, 4});
}

TEST_CASE_METHOD(TypedGraph, "a typed graph with computed indices is judged") {
  compute();

  SECTION("right results pass, and every element is decided") {
    const CaseReport report = judge_results();
    CHECK(wrong_tensors(report).empty());
    CHECK(report.summary.decided == 1);
    CHECK(!has_warning(report, Warning::Kind::undecidable, "out"));
  }
  SECTION("the f64 node is held to f64, in a context of f32") {
    results[powers]->set(3, static_cast<float>(results[powers]->at(3)));
    CHECK(wrong_tensors(judge_results()) == Names{"powers"});
  }
  SECTION("the bf16 node may round, but only once") {
    results[scores]->set(0, results[scores]->at(0) * (1 + 0x1p-6));
    CHECK(contains(wrong_tensors(judge_results()), "scores"));
  }
  SECTION("a wrong index is found at the node that gave it") {
    results[place]->set(7, std::fmod(results[place]->at(7) + 1, width));
    CHECK_THAT(explanation_of(failure_on(judge_results(), "facts.place")),
               Catch::Contains("node 1 (row_facts, forward)"));
  }
  SECTION("an index that is out of range is wrong, and is not followed") {
    results[place]->set(7, 1e9);
    CHECK(wrong_tensors(judge_results()) == Names{"facts.place"});
  }
  SECTION("the third input of the concatenation is checked") {
    results[out]->set(4 * 9 + 3, results[out]->at(4 * 9 + 2));
    CHECK(failure_on(judge_results(), "out").location == Shape{9, 3});
  }
  SECTION("the gradient through a node's second result is checked") {
    for (Index i = 0; i < rows * width; ++i) results[gradient_of(x)]->set(i, 0);
    CHECK(wrong_tensors(judge_results()) == Names{"x.grad"});
  }
  SECTION("an index that rounding could tip may pick any of its rows") {
    // The products are all equal, and none is exact in bf16.
    for (Draw& draw : std::span(spec.draws).first(2)) draw.distribution = Constant{1 + 0x1p-7};
    sources = own_sources(spec, spec.contexts.front().precision, 0);
    compute();
    results.erase(scores);
    results.erase(place);
    results[out]->set(0, sources[table]->at(1));
    CHECK(wrong_tensors(judge_results(/*may_be_undecided=*/true)).empty());
    results[out]->set(0, 100);
    CHECK(wrong_tensors(judge_results(/*may_be_undecided=*/true)) == Names{"out"});
  }
}

TEST_CASE_METHOD(TypedGraph,
                 "an operator with only a reference runs on the reference context alone") {
  spec.contexts = {{"reference", Precision::usual_for(DType::f32)}};
  CHECK(check(spec, 0, 4, catalogue).summary.failed == 0);

  spec.contexts = {{"cpu", Precision::usual_for(DType::f32)}};
  CHECK_THAT(sweep(spec, catalogue, {}).problems.at(0).message,
             Catch::Contains("cpu has no kernel for row_facts"));
}

TEST_CASE("kernels follow each node's own arithmetic, and a list of inputs") {
  const auto op = [](const char* name) -> const Operator& {
    return builtins().require_operator(name);
  };
  GraphBuilder graph;
  const TensorId x = graph.add_input({"x", {3, 33}});
  std::vector<TensorId> parts;
  for (const DType dtype : context_dtypes) {
    const Node node =
        make_node(op("softmax"), {x}, {{"dim", Index{1}}}, Arithmetic::usual_for(dtype));
    parts.push_back(graph.add_node(node, std::string(name_of(dtype))).front());
  }
  const TensorId out = graph.add_node(make_node(op("concat"), parts), "out").front();
  Program program = graph.finish({out});
  add_backward(program, {{x, GradReq::write}});

  const Precision single = Precision::usual_for(DType::f32);
  const Spec spec = spec_of(std::move(program), {{"cpu", single}, {"cuda-sim", single}});
  const CaseReport report = check(spec, 0, 8);
  CHECK(report.summary.failed == 0);
  CHECK(report.summary.decided == 8);
  CHECK(named(spec, run(spec, spec.contexts[0]), "bf16").dtype() == DType::bf16);
}

TEST_CASE("every backend can read indices as numbers too") {
  const Spec spec = parse(R"({"contexts": ["cpu:f32", "cuda-sim:f32", "cuda-sim:f64"],
      "inputs": {"x": [3, 7], "i": [3, 7]},
      "graph": [{"op": "gather", "attrs": {"dim": 1}, "inputs": {"data": "x", "index": "i"}, "output": "g"},
                {"op": "mul", "inputs": {"a": "g", "b": "i"}, "output": "y"}]})");
  CHECK(check(spec, 0, 2).summary.failed == 0);
}

TEST_CASE("the builder names what does not fit") {
  GraphBuilder graph;
  const TensorId x = graph.add_input({"x", {2, 3}});
  const TensorId wide = graph.add_input({"wide", {2, 4}});
  const auto add = [&](const char* op, const std::vector<TensorId>& inputs,
                       const std::map<std::string, AttributeValue>& attributes = {}) {
    return graph.add_node(make_node(builtins().require_operator(op), inputs, attributes), "y")
        .front();
  };
  CHECK_THROWS_WITH(add("concat", {x, x, wide}), Catch::Contains("b[1] has shape [2, 4]"));
  CHECK_THROWS_WITH(add("add", {x}), "add needs its input b.");
  CHECK_THROWS_WITH(add("add", {x, x, x}), "add takes 2 inputs.");
  CHECK_THROWS_WITH(add("transpose", {x}, {{"dim0", Index{0}}}), Catch::Contains("dim1"));
  CHECK_THROWS_WITH(add("softmax", {x}, {{"din", Index{0}}}), Catch::Contains("\"dim\""));
  CHECK_THROWS_WITH(add("gather", {x, add("relu", {x})}, {{"dim", Index{0}}}),
                    "index must be i64, and y is not.");
}

}  // namespace
}  // namespace consistency::test
