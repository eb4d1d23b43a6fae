#include "libconsistency/spec/read.hpp"

#include <fmt/core.h>

#include "libconsistency/random/counter_stream.hpp"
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
  if (overrides.edges) root.set("edges", parse_json("true", "--edges", /*numbered=*/false));
  for (const auto& [key, value] : overrides.keys)
    root.set(key, parse_json(value, key, /*numbered=*/false));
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

Spec read_case(const Json& root, const Catalogue& catalogue, spec::Files& files,
               spec::Sizes& sizes) {
  root.allow_only({"$schema", "version", "name", "op", "attrs", "graph", "outputs", "inputs",
                   "contexts", "tolerance", "cast", "grad_req", "head_grad", "rng", "matrix",
                   "seed", "sizes", "edges", "reference"});
  Spec spec;
  spec::read_graph(root, catalogue, files, sizes, spec);
  sizes.reject_unused();
  spec::read_gradients(root, files, spec);
  spec::read_generator(root, spec);
  if (const Json* const seed = root.find("seed"))
    spec.seed = spec::read_seed(*seed, spec.generator);
  if (const Json* const cast = root.find("cast")) {
    const bool shared = cast->as_choice({"shared", "per_context"}, "cast") == "shared";
    spec.cast = shared ? Cast::shared : Cast::per_context;
  }
  spec::read_contexts(root, catalogue, files.folder(), spec);
  spec::read_recordings(root, files, spec);
  spec::read_tolerance(root, spec);
  if (const Json* const edges = root.find("edges")) {
    spec.edges = edges->as_flag();
    if (spec.edges && spec.seed_fixed_by)
      edges->fail("this would change the inputs that a context was recorded on. Remove it.");
  }

  const Json* const name = root.find("name");
  const Json* const op = root.find("op");
  spec.name = name != nullptr ? name->as_text() : op != nullptr ? op->as_text() : "graph";
  return spec;
}

Spec read_sized(const Json& root, const Catalogue& catalogue, spec::Files& files,
                const spec::Sizes::Chooser& choose) {
  spec::Sizes sizes(root, choose);
  try {
    Spec spec = read_case(root, catalogue, files, sizes);
    spec.sizes = sizes.drawn();
    return spec;
  } catch (const BadInput& error) {
    if (sizes.drawn().empty()) throw;
    throw BadInput(fmt::format("{} (With the sizes {}.)", error.what(), sizes.drawn()));
  }
}

/// Where sizes are drawn, both extremes are read at once, so that few mistakes wait for a seed.
Spec read_cell(const Json& root, const Catalogue& catalogue, spec::Files& files,
               const std::filesystem::path& folder) {
  Spec spec = read_sized(root, catalogue, files,
                         [](const std::string& /*name*/, Index count) { return count - 1; });
  if (spec.sizes.empty()) return spec;
  read_sized(root, catalogue, files,
             [](const std::string& /*name*/, Index /*count*/) { return Index{0}; });
  spec.resized = [root, &catalogue, folder](Seed seed) {
    spec::Files own_files(folder);  // Seeds run on several threads.
    return read_sized(root, catalogue, own_files, [seed](const std::string& name, Index count) {
      double outcome = 0;
      CounterStream(seed, "sizes." + name).integer({&outcome, 1}, count);
      return static_cast<Index>(outcome);
    });
  };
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
      specs.emplace_back(read_cell(cell, catalogue, files, file.parent_path())).matrix_cell = label;
    } catch (const BadInput& error) {
      if (label.empty()) throw;
      throw BadInput(
          fmt::format("{} (In case {} of the matrix: {}.)", error.what(), specs.size(), label));
    }
  });
  return specs;
}

}  // namespace consistency
