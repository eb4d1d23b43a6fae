#include <set>

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

// Indices and masks that rounding could tip, and what follows from them.
namespace consistency::test {
namespace {

/// Whether a fused kernel that gives these tensors passes. It gives the others as the reference
/// does.
bool passes(Spec spec, const std::map<std::string, Values>& given) {
  spec = fused(std::move(spec));
  std::set<std::string> replaced;
  for (TensorId id = 0; id < std::ssize(spec.program.tensors); ++id) {
    SharedTensor& recorded = spec.contexts[0].recording[id];
    const auto values = given.find(spec.program.tensors[id].name);
    if (values == given.end() || !recorded) continue;
    recorded = share(Tensor(recorded->dtype(), recorded->shape(), values->second));
    replaced.insert(values->first);
  }
  REQUIRE(replaced.size() == given.size());
  return check_allowing_undecided(spec).summary.failed == 0;
}

Spec ordering(const std::string& op, const std::string& attributes) {
  return parse(R"({"op": ")" + op + R"(", "attrs": )" + attributes +
               R"(, "contexts": ["reference:f32"],
      "inputs": {"data": {"values": [5, 1, 5, 3, 5, 2]}}, "gradients": {"output.grad": {"values": [10, 20]}}})");
}

/// `scores` is x / 3, so its first three elements lie within each other's rounding.
Spec on_scores(const std::string& nodes, const std::string& more_inputs = "") {
  return parse(R"({"contexts": ["reference:f32"], "grad_req": "null",
      "inputs": {"x": {"values": [1, 1.0000001, 0.99999994, 0.5, 2]})" +
               more_inputs + R"(}, "graph": [
      {"op": "div", "inputs": {"a": "x", "b": 3}, "output": "scores"}, )" +
               nodes + "]}");
}

}  // namespace

TEST_CASE("any indices of a tie pass, with the gradient that follows from them") {
  const Spec top_two = ordering("topk", R"({"k": 2})");
  CHECK(passes(top_two, {{"indices", {4, 0}}, {"data.grad", {20, 0, 0, 0, 10, 0}}}));
  CHECK_FALSE(passes(top_two, {{"indices", {4, 0}}, {"data.grad", {10, 0, 20, 0, 0, 0}}}));
  CHECK_FALSE(passes(top_two, {{"indices", {4, 4}}, {"data.grad", {0, 0, 0, 0, 30, 0}}}));
  CHECK_FALSE(passes(top_two, {{"indices", {0, 3}}, {"data.grad", {10, 0, 0, 20, 0, 0}}}));
  CHECK_FALSE(passes(top_two, {{"indices", {0, 6}}}));
}

TEST_CASE("a sort is held to its order, and a stable one to that of equal elements") {
  const auto sorting = [](const std::string& attributes) {
    return parse(R"({"op": "sort", "attrs": )" + attributes +
                 R"(, "contexts": ["reference:f32"], "grad_req": "null",
        "inputs": {"data": {"values": [5, "nan", 5, "inf", 2]}}})");
  };
  CHECK(passes(sorting("{}"), {{"indices", {4, 2, 0, 3, 1}}}));
  CHECK_FALSE(passes(sorting("{}"), {{"indices", {4, 2, 0, 1, 3}}}));
  CHECK(passes(sorting(R"({"stable": true})"), {{"indices", {4, 0, 2, 3, 1}}}));
  CHECK_FALSE(passes(sorting(R"({"stable": true})"), {{"indices", {4, 2, 0, 3, 1}}}));
}

TEST_CASE("an unsorted topk may give its picks in any order") {
  const auto top_four = [](const std::string& sorted) {
    return parse(R"({"op": "topk", "attrs": {"k": 4, "sorted": )" + sorted +
                 R"(}, "contexts": ["reference:f32"],
        "grad_req": "null", "inputs": {"data": {"values": [5, 1, 6, 3, 7, 2]}}})");
  };
  const std::map<std::string, Values> shuffled{{"output", {3, 7, 5, 6}}, {"indices", {3, 4, 0, 2}}};
  CHECK(passes(top_four("false"), shuffled));
  CHECK_FALSE(passes(top_four("true"), shuffled));
  CHECK_FALSE(passes(top_four("false"), {{"output", {2, 7, 5, 6}}, {"indices", {5, 4, 0, 2}}}));
}

TEST_CASE("a NaN is what argmin and argmax both find") {
  for (const std::string op : {"argmin", "argmax"}) {
    const Spec spec = parse(
        R"({"op": ")" + op +
        R"(", "contexts": ["reference:f32"], "inputs": {"data": {"values": ["-inf", "nan", "inf"]}}})");
    CHECK(named(spec, run(spec, spec.contexts[0]), "output").at(0) == 1);
  }
}

TEST_CASE("what is gathered by hidden indices near a tie may be that of any of them") {
  const Spec spec =
      on_scores(R"({"op": "topk", "attrs": {"k": 2}, "inputs": {"data": "scores"}, "output": "top"},
      {"op": "gather", "attrs": {"dim": 0}, "inputs": {"data": "table", "index": "top.indices"}, "output": "y"})",
                R"(, "table": {"values": [10, 11, 12, 30, 40]})");
  for (const double second : {10, 11, 12}) CHECK(passes(spec, {{"y", {40, second}}}));
  CHECK_FALSE(passes(spec, {{"y", {40, 30}}}));
  CHECK_FALSE(passes(spec, {{"y", {11, 40}}}));
}

TEST_CASE("a mask that rounding could tip passes either way, and is counted exactly") {
  const std::string mask =
      R"({"op": "gt", "inputs": {"a": "scores", "b": 0.33333334}, "output": "mask"}, )";
  const Spec chosen = on_scores(
      mask + R"({"op": "where", "inputs": {"condition": "mask", "a": 7, "b": 9}, "output": "y"})");
  CHECK(passes(chosen, {{"y", {7, 9, 7, 9, 7}}}));
  CHECK_FALSE(passes(chosen, {{"y", {8, 9, 7, 9, 7}}}));
  CHECK_FALSE(passes(chosen, {{"y", {7, 9, 7, 7, 7}}}));

  const Spec counted = on_scores(
      mask + R"({"op": "sum", "dtype": "i64", "inputs": {"data": "mask"}, "output": "y"})");
  for (const double count : {0, 1, 2, 4, 5})
    CHECK(passes(counted, {{"y", {count}}}) == (count >= 1 && count <= 4));
}

TEST_CASE("integers past f32's digits stay exact") {
  const Spec spec = parse(
      R"({"contexts": ["reference:bf16"], "inputs": {"n": {"values": [123456789], "indices": true}}, "graph": [
      {"op": "mul", "dtype": "i64", "inputs": {"a": "n", "b": 1001}, "output": "product"},
      {"op": "bitwise_xor", "inputs": {"a": "product", "b": 257}, "output": "y"}]})");
  const auto expected = static_cast<double>((Index{123456789} * 1001) ^ 257);
  CHECK(passes(spec, {{"y", {expected}}}));
  CHECK_FALSE(passes(spec, {{"y", {expected + 1}}}));
}

}  // namespace consistency::test
