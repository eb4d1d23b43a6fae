#include <random>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace consistency::test {
namespace {

std::string error_for(const std::string& text) {
  return bad_input_from([&] {
    for (const Spec& spec : cases_of(text)) check_runnable(spec);
  });
}

const std::string linear = R"("op": "linear", "inputs": {"data": [2, 3], "weight": [4, 3]})";
const std::string pair = R"("contexts": ["cpu:f32", "cpu:f16"])";

void require_errors(const std::string& prefix,
                    const std::vector<std::pair<std::string, std::string>>& cases) {
  for (const auto& [rest, message] : cases) {
    CAPTURE(rest);
    CHECK_THAT(error_for("{" + prefix + ",\n" + rest + "}"),
               Catch::StartsWith("spec.json:2: ") && Catch::Contains(message));
  }
}

}  // namespace

TEST_CASE("an error gives the file, the line, the key and the remedy") {
  CHECK(
      error_for(R"({
    "op": "deform_conv2d",  // Comments are fine.
    "attrs": {"padding": 0
              , "strde": 2},
    "inputs": {}})") ==
      R"(spec.json:4: attrs.strde: unknown deform_conv2d attribute "strde". Did you mean "stride"?)");
  CHECK_THAT(
      error_for(R"({"op": "deform_conv2d", "attrs": {"stride": 2}, "inputs": {"data": [2, 2, 7, 7],
                                 "offset": [2, 18, 5, 5], "weight": [3, 2, 3, 3]}})"),
      Catch::StartsWith("spec.json:2: inputs.offset: deform_conv2d's offset has shape [2, 18, 5, "
                        "5], but it must be [2, 18, 3, 3]"));
  CHECK_THAT(error_for("{\"inputs\": {\"data\": [1,\n 2.7\n]}}"),
             Catch::StartsWith("spec.json:2: inputs.data[1]: expected a whole number"));
}

TEST_CASE("text that is not a spec is refused") {
  CHECK_THAT(error_for(""), Catch::StartsWith("spec.json:1: this is not valid JSON"));
  CHECK_THAT(error_for("{\"op\": \"relu\"\n\"inputs\": {}}"),
             Catch::StartsWith("spec.json:2: this is not valid JSON"));
  CHECK_THAT(error_for("```json\n{}\n```"), Catch::Contains("Markdown fence"));
  CHECK_THAT(error_for("7"), Catch::Contains("expected a spec"));
  CHECK_THAT(error_for(std::string(100000, '[')), Catch::Contains("nest more than 64 deep"));
}

TEST_CASE("shapes that an operator has no meaning for are refused") {
  const auto [body, said] = GENERATE(table<std::string, std::string>({
      {R"("op": "topk", "attrs": {"k": 0}, "inputs": {"data": []})", "at least one axis"},
      {R"("op": "dequantize", "attrs": {"format": "int8", "block": -4}, "inputs": {"data": [8]})",
       "attrs.block"},
      {R"("op": "conv2d", "attrs": {"padding": 1}, "inputs": {"data": [1, 1, 0, 3], "weight": [1, 1, 1, 1]})",
       "axis 2 must be at least 1"},
      {R"("op": "conv1d", "attrs": {"padding": 1}, "inputs": {"data": [1, 1, 0], "weight": [1, 1, 1]})",
       "axis 2 must be at least 1"},
      {R"("op": "max_pool2d", "attrs": {"kernel_size": 3}, "inputs": {"data": [1, 1, 3, 2]})",
       "axis 3 must be at least 3"},
  }));
  CHECK_THAT(error_for("{" + body + "}"), Catch::Contains(said));
}

TEST_CASE("bad top-level keys are refused") {
  require_errors(
      linear + ", " + pair,
      {
          {R"("tolerence": "mxnet")", R"(Did you mean "tolerance"?)"},
          {R"("op": "relu")", "already set on line 1"},
          {R"("version": 2)", "Upgrade"},
          {R"("seed": -1)", "expected at least 0"},
          {R"("seed": 4294967296, "rng": {"kind": "numpy"})", "below 2^32"},
          {R"("tolerance": {"rtol": -1, "atol": 0})", "tolerance.rtol: expected at least 0"},
          {R"("tolerance": {"rtol": 1})", R"("atol" is missing)"},
          {R"("tolerance": {"f32": {"rtol": 1, "atol": 1}})", "need a tolerance for f16"},
          {R"("cast": "percontext")", R"(Did you mean "per_context"?)"},
          {R"("grad_req": null)", "in quotes"},
          {R"("grad_req": {"wieght": "add"})", R"(Did you mean "weight"?)"},
          {R"("head_grad": {"file": "none.npz"})", "none.npz cannot be read"},
          {R"("rng": {"kind": "numpy", "order": ["data", "data"]})", "listed twice"},
          {R"("rng": {"kind": "counter", "skip": []})", "draws each input on its own"},
          {R"("outputs": ["output"])", R"(only a "graph")"},
          {R"("matrix": {"attrs.x": []})", "no case to run"},
          {R"("matrix": {"inputs.data.std": [1]})", R"(which has no "std")"},
          {R"("matrix": {"inputs.weight": [[4, 3], [4, 5]]})",
           "In case 1 of the matrix: inputs.weight=[4, 5]"},
      });
}

TEST_CASE("what could be misread is refused, with its cause") {
  const std::string comma = "0,001 looks like a number with a decimal comma";
  require_errors(
      linear + ", " + pair,
      {
          {R"(" OP": "relu")", R"(already set on line 1, as "op")"},
          {R"("grad_req": {"data": "add", "Data": "null"})", "already set"},
          {R"("tolerance": {"half": {"rtol": 1, "atol": 1}, "f16": {}})", R"(as "half")"},
          {R"("tolerance": {"rtol": 0,001, "atol": 0})", comma},
          {R"("tolerance": {"atol":0,"rtol":0,001})", comma},
          {R"("tolerance": {"rtol": "0,001", "atol": 0})", comma},
          {R"("matrix": {"tolerance.rtol": [0,001]})", comma},
          {R"("tolerance": {"rtol": "-1e-3", "atol": 0})", "expected at least 0"},
          {R"("tolerance": {"rtol": "1e-3x", "atol": 0})", "expected a number"},
          {R"("tolerance": {"rtol": "nan", "atol": 0})", "expected a number"},
          {R"("Version": "2.0", "novelty": 1)", "this spec has version 2"},
          {R"("edges": "yes")", "expected true or false"},
          {R"("edges": True)", "Write true, false and null"},
          {R"("edges": true,,)", "not valid JSON"},
          {"\"name\": \"caf\xe9\"", "Save the file as UTF-8"},
          {std::string("\"edges\": true}\0{", 16), "zero byte"},
          {R"("matrix": {"inputs.data.2": [1]})", R"(which has no "2")"},
          {R"("matrix": {"seed": [1], "Seed": [2]})", R"(would replace what "seed" sets)"},
          {R"("matrix": {"inputs.data.0": [1], "inputs.data": [[2, 3]]})", "would replace"},
      });
  const auto relu_of = [](const std::string& data) {
    return R"("inputs": {"data": )" + data + "}";
  };
  require_errors(R"("op": "relu", )" + pair,
                 {
                     {relu_of(R"("2.7x3")"), "inputs.data[0]: expected a whole number"},
                     {relu_of(R"(["2,7"])"), "decimal comma"},
                     {relu_of(R"("1,024")"), "decimal comma"},
                     {relu_of(R"x("(2, 1,024)")x"), "expected a shape"},
                     {relu_of(R"("2xx3")"), "expected a shape"},
                     {relu_of(R"("")"), "expected a shape"},
                     {relu_of(R"([2], "DATA": [2])"), "already set"},
                 });
  require_errors(linear, {
                             {R"x("contexts": ["gpu(1):f32"])x", "CUDA_VISIBLE_DEVICES=1"},
                             {R"x("contexts": [{"backend": "cuda:2"}])x", "CUDA_VISIBLE_DEVICES=2"},
                             {R"x("contexts": ["cpu(1):f32"])x", "one CPU device"},
                             {R"x("contexts": ["gpu(x):f32"])x", "unknown backend"},
                         });
}

TEST_CASE("MXNet's attributes are refused where they would mean something else") {
  const auto convolution = [](const std::string& attributes) {
    return R"("op": "Convolution", "inputs": {"data": [1, 2, 5, 5], "weight": [4, 2, 3, 3]}, "attrs": )" +
           attributes;
  };
  require_errors(
      pair,
      {
          {convolution(R"x({"kernel": "(5, 5)"})x"),
           "weight has shape [4, 2, 3, 3], which means [3, 3]"},
          {convolution(R"({"num_filter": 3})"), "which means 4"},
          {convolution(R"({"no_bias": "False"})"), "there is no bias"},
          {convolution(R"({"pad": 1, "padding": 1})"),
           "this sets padding, and so does attrs.padding"},
          {convolution(R"({"layout": "NHWC"})"), "the only value that is supported"},
          {convolution(R"({"num_filtr": 4})"), R"(Did you mean "num_filter"?)"},
          {R"("op": "FullyConnected", "inputs": {"data": [2, 3, 3], "weight": [4, 3]})",
           "MXNet would flatten"},
          {R"("op": "BatchNorm", "inputs": {"data": [2, 3], "gamma": [3]})", "fix_gamma"},
          {R"("op": "BatchNorm", "inputs": {"data": [2, 3], "moving_var": [3]})", "biased"},
          {R"("op": "Concat", "inputs": {"a": [2, 3], "b": [2, 3]})", "MXNet's default is 1"},
          {R"("op": "dot", "inputs": {"lhs": [2, 2, 2], "rhs": [2, 2, 2]})", "only with 2 axes"},
          {R"("op": "adam_update", "inputs": {})", "bias corrections"},
          {R"("op": "max_pool2d", "attrs": {"pool_type": "avg"})",
           "but the operator is max_pool2d"},
          {R"("op": "Pooling", "inputs": {"data": [1, 1, 5, 5]}, "attrs": {"kernel": 2, "stride": 2, "pad": 1, "pooling_convention": "full"})",
           "lies outside the image"},
      });
}

TEST_CASE("bad contexts are refused") {
  require_errors(
      linear, {
                  {R"("contexts": [])", "at least one context"},
                  {R"("contexts": ["cpu"])", "BACKEND:DTYPE"},
                  {R"("contexts": ["cuda_sim:f32"])", R"(Did you mean "cuda-sim"?)"},
                  {R"("contexts": ["cpu:i7"])", "unknown dtype"},
                  {R"("contexts": [{"backend": "cpu", "dtype": "f32", "dtypes": {"bias": "f16"}}])",
                   R"(unknown input "bias")"},
                  {R"("contexts": [{"backend": "cpu", "dtype": "f32", "file": "a.npz"}])",
                   R"(only a "recorded", "source" or "plugin" context)"},
                  {R"("contexts": ["cpu:f32"], "tolerance": "mxnet")", "nothing would be compared"},
              });
}

TEST_CASE("bad operators and inputs are refused") {
  const std::string roi =
      R"("op": "roi_align", "attrs": {"output_size": 2}, "inputs": {"data": [2, 1, 4, 4], "rois": )";
  require_errors(
      pair,
      {
          {R"("op": "roi_allign", "inputs": {})", R"(Did you mean "roi_align"?)"},
          {R"("op": "roi_align", "inputs": {})", R"(needs the attribute "output_size")"},
          {R"("op": "linear", "inputs": {"data": [2, 3]})", R"("weight" is missing)"},
          {R"("op": "linear", "inputs": {"data": [2, 3], "weight": [3, 2]})", "it must be [3, 3]"},
          {R"("op": "flatten", "inputs": {"data": [2]})", "Use an axis from -1 to 0"},
          {R"("op": "relu", "inputs": {"data": [-1]})", "expected at least 0"},
          {R"("op": "relu", "inputs": {"data": [4294967296, 4294967296]})",
           "at most 2^40 elements"},
          {R"("op": "relu", "inputs": {"data": [1000000, 1000000]})", "Use smaller shapes"},
          {R"("op": "relu", "inputs": {"data": {"shape": [2], "low": 0}})",
           R"(Set "dist" to integer or uniform)"},
          {R"("op": "relu", "inputs": {"data": {"shape": [2, 5], "dist": "boxes"}})",
           "needs an operator that takes boxes"},
          {R"("op": "relu", "inputs": {"data": {"values": [[1, 2], [3]]}})",
           "expected a list of 2"},
          {R"("op": "rmsprop", "inputs": {"weight": [2], "grad": [2], "mean": [2]})",
           R"(only with "centered": true)"},
          {R"("op": "embedding", "inputs": {"indices": {"values": [0, 3]}, "weight": [3, 2]})",
           "the index at (1,) is 3, but it must be a whole number from 0 to 2"},
          {roi + R"({"values": [[2, 0, 0, 1, 1]]}})", "a whole number from 0 to 1"},
          {roi + R"({"values": [[0, 0, 0, 1e9, 1]]}})", "corners must be within"},
          {roi + R"([1, 5]}, "grad_req": {"rois": "write"})", "rois has no gradient"},
      });
}

TEST_CASE("bad graphs are refused") {
  const auto relu = [](const std::string& from, const std::string& to) {
    return R"({"op": "relu", "inputs": {"data": ")" + from + R"("}, "output": ")" + to + "\"}";
  };
  require_errors(
      pair + R"(, "inputs": {"x": [2]})",
      {
          {R"("graph": [)" + relu("b", "a") + ", " + relu("a", "b") + "]",
           "the graph has a cycle: a -> b -> a."},
          {R"("graph": [)" + relu("a", "a") + "]", "the graph has a cycle: a -> a."},
          {R"("graph": [)" + relu("b", "a") + ", " + relu("x", "b") + "]",
           R"("b" is the output of a later node, graph[1])"},
          {R"("graph": [)" + relu("y", "a") + "]", "nor the output of an earlier node"},
          {R"("graph": [)" + relu("x", "x") + "]", "already a tensor"},
          {R"("graph": [)" + relu("x", "a") + ", " + relu("x", "b") + "]",
           "nothing uses this node's result"},
          {R"("graph": [)" + relu("x", "a") + R"(], "outputs": ["x"])", "this is an input"},
          {R"("graph": [)" + relu("x", "x.grad") + "]", "kept for gradients"},
      });
}

TEST_CASE("a mangled spec gives a spec or a placed error, and nothing worse") {
  const Names replacements{
      "null",    "0",           "-1",    "1e30", "2.5", "true", "\"2x3\"", "\"(0,)\"", "\"None\"",
      "\"0,5\"", "\"Pooling\"", "\"x\"", "[]",   "{}",  "[0]",  "[[1]]",   "3"};
  std::mt19937 random(6);
  int refused = 0;
  for (const std::string folder : {"configs/reports", "configs/operators", "tests/written"}) {
    for (const auto& file : specs_in(folder)) {
      Json original = parse_written_json(io::read_file(file), file);
      if (original.is(Json::Kind::object)) original.set("matrix", {});
      for (int attempt = 0; attempt < 60; ++attempt) {
        Json mangled = original;
        Json* target = &mangled.items[random() % mangled.items.size()];
        while (!target->items.empty() && random() % 5 != 0)
          target = &target->items[random() % target->items.size()];
        target->become(parse_json(replacements[random() % replacements.size()], ""));
        const std::string error = error_for(mangled.text());
        CAPTURE(mangled.text());
        REQUIRE_THAT(error, Catch::Equals("no error") || Catch::StartsWith("spec.json:1: "));
        refused += error == "no error" ? 0 : 1;
      }
    }
  }
  CHECK(refused > 500);
}

}  // namespace consistency::test
