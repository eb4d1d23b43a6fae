#include "libconsistency/spec/read.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/spec/expectations.hpp"
#include "libconsistency/spec/form.hpp"
#include "libconsistency/spec/gradients.hpp"
#include "libconsistency/spec/matrix.hpp"
#include "libconsistency/spec/paths.hpp"
#include "libconsistency/spec/resize.hpp"
#include "libconsistency/spec/respell.hpp"
#include "libconsistency/spec/sections.hpp"
#include "libconsistency/spec/tracer.hpp"

namespace consistency {
namespace {

constexpr Index spec_version = 1;

Json argument(const std::string& text, const std::string& flag) {
  if (trim(text).starts_with('{')) return parse_written_json(text, flag, /*numbered=*/false);
  return Json::of_text(text, {std::make_shared<std::string>(flag)});
}

/// Rewrites a path from the command line to start from the spec's folder. A path that does not
/// exist from the current folder is left as it is.
std::filesystem::path from_spec_folder(const std::filesystem::path& path,
                                       const std::filesystem::path& folder) {
  if (std::error_code ignored; folder.empty() || path.is_absolute() || !exists(path, ignored))
    return path;
  return "." / (std::filesystem::proximate(".", folder) / path).lexically_normal();
}

void apply(const Overrides& overrides, const std::filesystem::path& folder, Json& root) {
  if (overrides.tolerance) root.set("tolerance", argument(*overrides.tolerance, "--tolerance"));
  if (overrides.edges) root.set("edges", parse_json("true", "--edges", /*numbered=*/false));
  for (const auto& [key, value] : overrides.keys)
    root.set(key, parse_json(value, key, /*numbered=*/false));
  if (overrides.contexts.empty()) return;
  Json& list = root.set("contexts", parse_json("[]", "--context", /*numbered=*/false));
  for (const std::string& context : overrides.contexts)
    spec::rewrite_paths(
        list.items.emplace_back(argument(context, "--context")),
        [&](const std::filesystem::path& path) { return from_spec_folder(path, folder); });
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

/// One case's JSON after respelling and translating aliases, which is what the readers expect.
struct Normalised {
  std::shared_ptr<const Json> source;
  spec::NodeChecks checks;
};

Normalised translated(Json respelt, const Catalogue& catalogue) {
  spec::NodeChecks checks = spec::translate_aliases(respelt, catalogue);
  return {std::make_shared<Json>(std::move(respelt)), std::move(checks)};
}

Spec read_keys(const Normalised& normalised, const Catalogue& catalogue, spec::Files& files,
               spec::SizeReader& formulas, spec::Sizes& sizes, spec::CasePlan& plan) {
  const Json& root = *normalised.source;
  Spec spec;
  spec.source = normalised.source;
  spec.folder = files.folder();
  plan.graph = spec::read_graph(root, normalised.checks, catalogue, files, formulas, sizes, spec);
  plan.gradients = spec::read_gradients(root, files, formulas, sizes, spec);
  sizes.reject_unused();
  spec::read_generator(root, spec);
  if (const Json* const seed = root.find("seed"))
    spec.seed = spec::read_seed(*seed, spec.generator);
  if (const Json* const cast = root.find("cast")) {
    const bool shared = cast->as_choice({"shared", "per_context"}, "cast") == "shared";
    spec.cast = shared ? Cast::shared : Cast::per_context;
  }
  spec::read_contexts(root, catalogue, files.folder(), spec);
  if (plan.graph.custom && plan.graph.custom->tracer)
    spec.untraced_because = plan.graph.custom->tracer->define_contexts(spec);
  spec::read_recordings(root, files, spec);
  spec::read_tolerance(root, spec);
  spec::read_expectations(root, spec);
  spec.requirements = spec::read_requirements(root, spec.program);
  spec.promises = spec::read_promises(root);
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

/// Where sizes are drawn, the case is built with both the largest and the smallest. That finds most
/// mistakes before any seed runs.
Spec read_normalised(const Normalised& normalised, const Catalogue& catalogue, spec::Files& files,
                     std::uint64_t memory) {
  normalised.source->allow_only(spec::spec_form().keys());
  spec::SizeReader formulas(normalised.source.get());
  spec::CasePlan plan{formulas.named_sizes(), {}, {}};
  spec::Sizes sizes(plan.named_sizes, spec::Sizes::Chooser::largest());
  Spec spec;
  try {
    spec = read_keys(normalised, catalogue, files, formulas, sizes, plan);
  } catch (const BadInput& error) {
    spec::rethrow_with_sizes(error, sizes);
  }
  spec.memory_limit = memory;
  spec.sizes = sizes.drawn();
  if (spec.sizes.empty()) return spec;

  spec.plan = std::make_shared<spec::CasePlan>(std::move(plan));
  spec::resize(spec, spec::Sizes::Chooser::smallest());
  return spec;
}

/// Gathers the cases of one file.
class CaseReader {
 public:
  CaseReader(const std::filesystem::path& folder, const Catalogue& catalogue,
             const Overrides& overrides)
      : catalogue_(catalogue),
        overrides_(overrides),
        memory_(overrides.max_memory.value_or(usable_memory())),
        files_(folder, memory_) {}

  /// `position` is its place in a list of specs.
  void add_spec(Json root, std::optional<std::size_t> position) {
    if (!root.is(Json::Kind::object))
      root.expected("a spec: an object such as `consistency-check init relu` prints");
    spec::respell_top_level(root);
    if (root.find("verdict") != nullptr)
      root.fail("this is a report, not a spec. Keep reports outside the folders that are checked.");
    if (const Json* const seeds = root.find("seeds"))
      seeds->fail(R"(a spec has one "seed". For a range, run it with --seeds A..B.)");
    check_version(root);
    spec::for_each_cell(std::move(root),
                        [&](spec::Cell cell) { add_cell(std::move(cell), position); });
  }

  std::vector<Spec> take() {
    expectations_.reject_unused(overrides_.contexts.empty());
    return std::move(specs_);
  }

 private:
  void add_cell(spec::Cell cell, std::optional<std::size_t> position) {
    apply(overrides_, files_.folder(), cell.spec);
    std::string label = cell.label();
    try {
      spec::respell(cell.spec, catalogue_);
      label = cell.label();
      specs_.push_back(read_normalised(translated(std::move(cell.spec), catalogue_), catalogue_,
                                       files_, memory_));
    } catch (const BadInput& error) {
      if (label.empty()) throw;
      throw BadInput(
          fmt::format("{} (In case {} of the matrix: {}.)", error.what(), specs_.size(), label));
    }
    Spec& spec = specs_.back();
    if (position)
      label =
          fmt::format("spec {} ({}){}{}", *position, spec.name, label.empty() ? "" : ", ", label);
    spec.matrix_cell = std::move(label);
    if (spec.tolerance.is_derived()) spec.sample = overrides_.sample;
    expectations_.keep_those_of(spec);
    count_against_limits(spec);
  }

  void count_against_limits(const Spec& spec) {
    constexpr std::size_t bytes_of_a_step = 2000;
    footprint_ += spec.source->footprint() + spec.name.size() + spec.matrix_cell.size() +
                  spec.program.steps.size() * bytes_of_a_step;
    const std::uint64_t room = std::min(limits::bytes_of_cases, usable_memory());
    if (specs_.size() <= limits::cases && footprint_ <= room) return;
    spec.source->fail(
        fmt::format("the cases of one file may number {} and take {}. Split the file.",
                    limits::cases, memory_text(static_cast<double>(room))));
  }

  const Catalogue& catalogue_;
  const Overrides& overrides_;
  std::uint64_t memory_;
  spec::Files files_;
  spec::ExpectationFilter expectations_;
  std::vector<Spec> specs_;
  std::size_t footprint_ = 0;
};

}  // namespace

std::vector<Spec> read_specs(std::string_view text, const std::filesystem::path& file,
                             const Catalogue& catalogue, const Overrides& overrides) {
  if (text.size() > limits::spec_bytes) {
    throw BadInput(
        fmt::format("{} is longer than a spec may be, {}. Keep large tensors in a tensor file.",
                    file.string(), memory_text(limits::spec_bytes)));
  }
  Json root = parse_written_json(text, file.string(), /*numbered=*/true, limits::spec_values);
  CaseReader reader(file.parent_path(), catalogue, overrides);
  if (!root.is(Json::Kind::list)) {
    reader.add_spec(std::move(root), {});
    return reader.take();
  }
  if (root.items.empty()) root.fail("this list holds no spec, so nothing would be checked.");
  for (std::size_t i = 0; i < root.items.size(); ++i) reader.add_spec(std::move(root.items[i]), i);
  return reader.take();
}

Spec read_case(const Json& source, const std::filesystem::path& folder,
               const Catalogue& catalogue) {
  Json root = source;
  spec::respell(root, catalogue);
  if (const Json* const matrix = root.find("matrix"))
    matrix->fail("one case has no matrix. Remove this.");
  spec::Files files(folder, usable_memory());
  return read_normalised(translated(std::move(root), catalogue), catalogue, files, usable_memory());
}

std::optional<Spec> read_variant(const Json& source, const Spec& original,
                                 const Catalogue& catalogue) {
  try {
    Spec spec = read_case(source, "", catalogue);
    spec.memory_limit = original.memory_limit;
    // A reference that raises an error for these shapes has no trace.
    if (spec.program.has_traces == original.program.has_traces) return spec;
  } catch (const BadInput&) {
    // Most changes of one size alone do not fit the others.
  } catch (const CannotTest&) {
    // Nor does the reference take them.
  }
  return {};
}

}  // namespace consistency
