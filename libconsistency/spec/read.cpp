#include "libconsistency/spec/read.hpp"

#include <fmt/core.h>

#include "libconsistency/spec/contexts.hpp"
#include "libconsistency/spec/generator.hpp"
#include "libconsistency/spec/gradients.hpp"
#include "libconsistency/spec/graph.hpp"
#include "libconsistency/spec/matrix.hpp"
#include "libconsistency/spec/recordings.hpp"
#include "libconsistency/spec/tolerance.hpp"

namespace consistency {
namespace {

constexpr Index spec_version = 1;

Json argument(const std::string& text, const std::string& flag) {
  if (trim(text).starts_with('{')) return parse_json(text, flag, /*numbered=*/false);
  return {
      .kind = Json::Kind::text, .literal = text, .place = {std::make_shared<std::string>(flag)}};
}

void apply(const Overrides& overrides, Json& root) {
  if (overrides.tolerance) root.set("tolerance", argument(*overrides.tolerance, "--tolerance"));
  if (overrides.contexts.empty()) return;
  Json& list = root.set("contexts", parse_json("[]", "--context", /*numbered=*/false));
  for (const std::string& context : overrides.contexts)
    list.items.push_back(argument(context, "--context"));
}

void check_version(const Json& root) {
  const Json* const version = root.find("version");
  if (version != nullptr && version->as_integer(1) > spec_version) {
    version->fail(
        fmt::format("this spec has version {}, and this program reads up to {}. Upgrade "
                    "consistency-check.",
                    version->literal, spec_version));
  }
}

Spec read_case(const Json& root, const Catalogue& catalogue, spec::Files& files) {
  root.allow_only({"$schema", "version", "name", "op", "attrs", "graph", "outputs", "inputs",
                   "contexts", "tolerance", "cast", "grad_req", "head_grad", "rng", "matrix",
                   "seed"});
  Spec spec;
  spec::read_graph(root, catalogue, files, spec);
  spec::read_gradients(root, files, spec);
  spec::read_generator(root, spec);
  if (const Json* const seed = root.find("seed"))
    spec.seed = spec::read_seed(*seed, spec.generator);
  if (const Json* const cast = root.find("cast")) {
    const bool shared = cast->as_choice({"shared", "per_context"}, "cast") == "shared";
    spec.cast = shared ? Cast::shared : Cast::per_context;
  }
  spec::read_contexts(root, catalogue, spec);
  spec::read_recordings(root, files, spec);
  spec::read_tolerance(root, spec);

  const Json* const name = root.find("name");
  const Json* const op = root.find("op");
  spec.name = name != nullptr ? name->as_text() : op != nullptr ? op->as_text() : "graph";
  return spec;
}

}  // namespace

std::vector<Spec> read_specs(std::string_view text, const std::filesystem::path& file,
                             const Catalogue& catalogue, const Overrides& overrides) {
  const Json root = parse_json(text, file.string());
  if (!root.is(Json::Kind::object))
    root.expected("a spec: an object such as `consistency-check init relu` prints");
  check_version(root);

  spec::Files files(file.parent_path());
  std::vector<Spec> specs;
  spec::for_each_cell(root, [&](Json cell, const std::string& label) {
    apply(overrides, cell);
    try {
      specs.emplace_back(read_case(cell, catalogue, files)).matrix_cell = label;
    } catch (const BadInput& error) {
      if (label.empty()) throw;
      throw BadInput(
          fmt::format("{} (In case {} of the matrix: {}.)", error.what(), specs.size(), label));
    }
  });
  return specs;
}

}  // namespace consistency
