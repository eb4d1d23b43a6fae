#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <random>

#include "libconsistency/io/bytes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tests/support/scratch.hpp"

namespace consistency::test {
namespace {

nlohmann::json source_of(const Spec& spec) { return nlohmann::json::parse(spec.source->text()); }

/// Writes a spec again in other spellings of the same thing.
class Scribbler {
 public:
  explicit Scribbler(unsigned seed) : random_(seed) {}

  std::string write(const Json& spec) {
    if (spec.is(Json::Kind::list)) {
      Names specs;
      for (const Json& one : spec.items) specs.push_back(write(one));
      return fmt::format("[{}]", fmt::join(specs, ","));
    }
    is_graph_ = spec.find("graph") != nullptr;
    return write(spec, "");
  }

 private:
  bool often() { return random_() % 2 == 0; }

  std::string word(const std::string& text, bool keeps_case) {
    std::string changed = text;
    for (char& c : changed) c = !keeps_case && often() ? static_cast<char>(std::toupper(c)) : c;
    return fmt::format(R"("{}{}{}")", often() ? " " : "", changed, often() ? "\u00a0" : "");
  }

  std::string write(const Json& value, const std::string& path) {
    if (path == ".name") return value.text();
    if (value.is(Json::Kind::text)) return word(value.literal, value.key == "output");
    if (value.is(Json::Kind::flag) || value.is(Json::Kind::number))
      return often() ? word(value.literal, false) : value.literal;
    if (value.is(Json::Kind::null)) return "null";

    Names parts;
    const auto is_number = [](const Json& item) { return item.is(Json::Kind::number); };
    const bool is_sizes = value.is(Json::Kind::list) && !value.items.empty() &&
                          std::ranges::all_of(value.items, is_number) &&
                          !path.starts_with(".matrix") && path.find(".values") == std::string::npos;
    if (is_sizes && value.items.size() > 1 && often()) {
      for (const Json& size : value.items) parts.push_back(size.literal);
      return often() ? fmt::format(R"("{}")", fmt::join(parts, "x"))
                     : fmt::format(R"x("({})")x", fmt::join(parts, ", "));
    }
    for (const Json& item : value.items) {
      const bool is_own_name = is_graph_ && (path == ".inputs" || path == ".matrix.inputs.");
      parts.push_back((value.is(Json::Kind::object) ? word(item.key, is_own_name) + ": " : "") +
                      write(item, path + "." + item.key));
    }
    const std::string body = fmt::format("{}{}", fmt::join(parts, often() ? ",\r\n" : ", /* , */ "),
                                         !parts.empty() && often() ? ", // ]\n" : "");
    return value.is(Json::Kind::list) ? "[" + body + "]" : "{" + body + "}";
  }

  std::mt19937 random_;
  bool is_graph_ = false;
};

}  // namespace

TEST_CASE("an untidy spec gives the report of the clean one") {
  const std::string untidy = text_of(check(load("tests/written/untidy.json").front(), 1969284661));
  CHECK_THAT(untidy,
             Catch::Contains("Location of maximum error:(0, 10, 0, 1), a=-2.890014, b=2.496659"));
  CHECK(untidy ==
        text_of(check(load("configs/reports/deform_conv_1969284661.json").front(), 1969284661)));
}

TEST_CASE("a spec respelt at random has the same cases") {
  unsigned seed = 0;
  for (const std::string folder : {"configs/reports", "configs/operators"}) {
    for (const auto& file : specs_in(folder)) {
      const std::string written = Scribbler(++seed).write(parse_json(io::read_file(file), file));
      CAPTURE(file, written);
      const std::vector<Spec> clean = load(file);
      const std::vector<Spec> respelt = cases_of(written);
      REQUIRE(respelt.size() == clean.size());
      for (std::size_t i = 0; i < clean.size(); ++i)
        REQUIRE(source_of(respelt[i]) == source_of(clean[i]));
    }
  }
}

TEST_CASE("MXNet's max, broadcast_mod and batch_dot compute what NumPy's do") {
  const auto output_of = [](const std::string& keys) {
    const Spec spec = parse("{" + keys + R"(, "contexts": ["cpu:f32"]})");
    return values_of(named(spec, run(spec, spec.contexts[0]), "output"));
  };
  CHECK(
      output_of(
          R"("op": "max", "attrs": {"axis": 1}, "inputs": {"data": {"values": [[1, 5], [7, 2]]}})") ==
      std::vector<double>{5, 7});
  CHECK(
      output_of(
          R"("op": "broadcast_mod", "inputs": {"lhs": {"values": [7, -7]}, "rhs": {"values": [3]}})") ==
      std::vector<double>{1, 2});
  CHECK(output_of(R"("op": "batch_dot", "inputs": {"lhs": {"values": [[[[1, 2]]], [[[3, 4]]]]},
      "rhs": {"values": [[[[5], [6]]], [[[7], [8]]]]}})") == std::vector<double>{17, 53});
  CHECK_THROWS_WITH(
      output_of(R"("op": "batch_dot", "inputs": {"lhs": [3, 2, 5], "rhs": [1, 5, 4]})"),
      Catch::Contains("the same batch axes"));
}

TEST_CASE("a spec is read in each of Unicode's encodings, from a path with spaces and accents") {
  const std::string conversion = GENERATE(
      as<std::string>(), "iconv -f UTF-8 -t UTF-16", "iconv -f UTF-8 -t UTF-16LE",
      "iconv -f UTF-8 -t UTF-16BE", "iconv -f UTF-8 -t UTF-32", "iconv -f UTF-8 -t UTF-32LE",
      "iconv -f UTF-8 -t UTF-32BE", "(echo '#σ'; cat) | iconv -f UTF-8 -t UTF-16LE",
      "(echo '#σ'; cat) | iconv -f UTF-8 -t UTF-16BE",
      "(printf '\\357\\273\\277'; cat) | iconv -f UTF-8 -t UTF-16BE",
      "(printf '\\357\\273\\277'; cat)", "sed 's/$/\\r/'");
  CAPTURE(conversion);
  const Scratch scratch;
  const Tensor data(DType::f32, {2}, std::vector{1.0, -2.0});
  scratch.write_tensors("mes données/entrée 1.safetensors", {{"data", &data}});
  scratch.write("clean.json", R"({"name": "σ 𝑥", // Not ASCII.
    "op": "relu", "inputs": {"data": {"file": "entrée 1.safetensors"}},
    "contexts": ["cpu:f32"], "seed": 1})");
  const Finished done = scratch.shell("cat clean.json | " + conversion +
                                      " > 'mes données/é.json' && consistency-check 'mes données'");
  CHECK(done.exit_code == 0);
  CHECK_THAT(done.out, Catch::StartsWith("σ 𝑥 (mes données/é.json)"));
}

TEST_CASE("MXNet's names bring MXNet's meanings") {
  const std::vector<Spec> written = load("tests/written/mxnet.json");
  const std::vector<Spec> translated = load("tests/written/mxnet_translated.json");
  REQUIRE(written.size() == translated.size());
  for (std::size_t i = 0; i < written.size(); ++i) {
    CAPTURE(written[i].source->text());
    CHECK(written[i].name == translated[i].name);
    CHECK(source_of(written[i])["inputs"] == source_of(translated[i])["inputs"]);
    CHECK(written[i].program.nodes[0].attributes.all() ==
          translated[i].program.nodes[0].attributes.all());
  }
}

TEST_CASE("MXNet's attribute names leave our operators their own defaults") {
  const auto attributes_of = [](const std::string& op, const std::string& attributes) {
    return parse(
               fmt::format(
                   R"({{"op": "{}", "attrs": {}, "inputs": {{"weight": [2], "grad": [2]}}, "contexts": ["cpu:f32"]}})",
                   op, attributes))
        .program.nodes[0]
        .attributes;
  };
  CHECK(attributes_of("RMSProp", R"({"wd": 0.5})").real("alpha") == 0.9);
  CHECK(attributes_of("rmsprop", R"({"gamma1": 0.5})").real("alpha") == 0.5);
  CHECK(attributes_of("rmsprop_update", "{}").real("alpha") == 0.95);
  CHECK(attributes_of("rmsprop_update", R"({"alpha": 0.5})").real("alpha") == 0.5);
}

TEST_CASE("letter case tells a graph's tensors apart only where it must") {
  const auto graph = [](const std::string& inputs, const std::string& operands) {
    return R"({"contexts": ["cpu:f32"], "inputs": )" + inputs +
           R"(, "graph": [{"op": "sub", "output": "y", "inputs": )" + operands + "}]}";
  };
  const auto operands_of = [](const std::string& text) {
    return source_of(parse(text))["graph"][0]["inputs"].dump();
  };
  CHECK(operands_of(graph(R"({"Q": [2]})", R"({"A": "q ", "b": "0.5"})")) ==
        R"({"a":"Q","b":0.5})");
  const std::string twins = R"({"ab": [2], "AB": [2]})";
  CHECK(operands_of(graph(twins, R"({"a": "AB", "b": "ab"})")) == R"({"a":"AB","b":"ab"})");
  CHECK_THROWS_WITH(parse(graph(twins, R"({"a": "Ab", "b": "ab"})")),
                    Catch::Contains("\"Ab\" is neither"));
}

TEST_CASE("a list of specs numbers its cases on") {
  const std::vector<Spec> cases = cases_of(R"([
    {"op": "relu", "name": "first", "inputs": {"data": "2x3"}, "contexts": ["cpu:f32"], "matrix": {"Inputs.Data.1": ["5", 7.0]}},
    {"op": "tanh", "inputs": {"data": [2]}, "contexts": ["cpu:f32"]}])");
  REQUIRE(cases.size() == 3);
  CHECK(cases[0].matrix_cell == "spec 0 (first), inputs.data.1=5");
  CHECK(cases[1].program.tensors[0].shape == Shape{2, 7});
  CHECK(cases[2].matrix_cell == "spec 1 (tanh)");
  CHECK_THROWS_WITH(cases_of("[]"), Catch::Contains("holds no spec"));
  CHECK_THROWS_WITH(cases_of(R"([{"opp": 1}])"),
                    Catch::StartsWith("spec.json:1: [0].opp: unknown key"));
}

TEST_CASE("a case's source is the case alone, and draws the same sizes") {
  const Spec spec =
      cases_of(
          R"([{"Op": "clip", "name": "a \"b\"", "attrs": {"a_min": "0"}, "seed": "18446744073709551615",
      "matrix": {"Inputs.DATA": [[{"min": 1, "max": 1000000}]]}}])",
          {.contexts = {"CPU:half"}})
          .front();
  CHECK(source_of(spec) ==
        nlohmann::json::parse(R"({"op": "clamp", "name": "a \"b\"", "attrs": {"min": 0},
      "seed": 18446744073709551615, "inputs": {"data": [{"min": 1, "max": 1000000}]}, "contexts": ["cpu:f16"]})"));
  const Spec again = read_case(parse_json(spec.source->text(), "printed"), "", builtins());
  CHECK(again.resized(3).sizes == spec.resized(3).sizes);
  CHECK_THAT(spec.sizes, Catch::StartsWith("inputs.data[0]="));
}

TEST_CASE("NumPy's float is a double") {
  CHECK(parse_dtype("np.float") == DType::f64);
  CHECK(parse_dtype("torch.float") == DType::f32);
}

}  // namespace consistency::test
