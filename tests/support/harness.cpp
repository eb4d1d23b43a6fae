#include "tests/support/harness.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/run/draws.hpp"
#include "ops/builtin.hpp"
#include "tests/support/catch.hpp"

namespace consistency::test {

const Catalogue& builtins() {
  static const Catalogue catalogue = ops::builtin_catalogue();
  return catalogue;
}

void skip(const std::string& reason) { FAIL("Skipping this test: " << reason); }

std::filesystem::path source_path(const std::string& relative) {
  return std::filesystem::path(CONSISTENCY_SOURCE_DIR) / relative;
}

std::vector<std::filesystem::path> specs_in(const std::string& folder) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(source_path(folder))) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  REQUIRE(!files.empty());
  std::ranges::sort(files);
  return files;
}

std::vector<Spec> load(const std::filesystem::path& file, const Overrides& overrides) {
  return read_specs(io::read_file(source_path(file)), source_path(file), builtins(), overrides);
}

std::vector<Spec> cases_of(const std::string& text, const Overrides& overrides) {
  return read_specs(text, "spec.json", builtins(), overrides);
}

Spec parse(const std::string& text, const Catalogue& catalogue) {
  return read_specs(text, "spec.json", catalogue).front();
}

std::string bad_input_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const BadInput& error) {
    return error.what();
  }
  return "no error";
}

CaseReport check(const Spec& spec, Seed first_seed, std::uint64_t seeds,
                 const Catalogue& catalogue) {
  CaseReport report = sweep(spec, catalogue, {first_seed, seeds, 2});
  for (const Problem& problem : report.problems) FAIL(problem.message);
  return report;
}

CaseReport check_allowing_undecided(const Spec& spec, const Catalogue& catalogue) {
  CaseReport report = sweep(spec, catalogue, {});
  for (const Problem& problem : report.problems) {
    if (problem.kind != Problem::Kind::undecided) FAIL(problem.message);
  }
  return report;
}

BoundInputs bound_inputs_of(const Spec& spec, const Precision& precision, Seed seed) {
  return {builtins().definitions.get(), &spec.program, precision,
          own_sources(spec, precision, seed)};
}

PassOutput run(const Program& program, const Context& context, const Tensors& sources, Phase phase,
               Seed seed) {
  return builtins()
      .find_backend(context.backend)
      ->prepare(program, context)
      ->run(sources, phase, seed);
}

PassOutput run(const Spec& spec, const Context& context, Seed seed) {
  return run(spec.program, context, own_sources(spec, context.precision, seed), Phase::train, seed);
}

Spec fused(Spec spec, Seed seed, const std::string& changed,
           const std::function<double(Index, double)>& change) {
  Context& context = spec.contexts.front();
  const PassOutput trace = run(spec, context, seed);
  context.backend = "recorded";
  context.recording.resize(trace.tensors.size());
  bool has_changed = changed.empty();
  for (const TensorId id : spec.program.compared(Phase::train)) {
    const bool changes = !changed.empty() && spec.program.tensors[id].name == changed;
    has_changed |= changes;
    const Tensor& computed = *trace.tensors[id];
    Tensor values(computed.dtype(), computed.shape());
    for (Index i = 0; i < values.size(); ++i)
      values.set(i, changes ? change(i, computed.at(i)) : computed.at(i));
    context.recording[id] = share(std::move(values));
  }
  if (!has_changed) throw std::logic_error("no compared tensor " + changed);
  return spec;
}

const Tensor& named(const Spec& spec, const PassOutput& trace, const std::string& name) {
  for (std::size_t id = spec.program.tensors.size(); id-- > 0;) {
    if (spec.program.tensors[id].name == name && trace.tensors[id]) return *trace.tensors[id];
  }
  throw std::logic_error("no tensor " + name);
}

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  for (Index i = 0; i < tensor.size(); ++i) values[i] = tensor.at(i);
  return values;
}

Failure failure_on(const CaseReport& report, const std::string& tensor) {
  for (const Finding& finding : findings_of({&report, 1})) {
    if (finding.failure->tensor == tensor) return *finding.failure;
  }
  throw std::logic_error("no failure on " + tensor + " in:\n" + text_of(report));
}

std::string explanation_of(const Failure& failure) {
  return fmt::format("{}", fmt::join(failure.explanation.sentences, " "));
}

bool has_warning(const CaseReport& report, Warning::Kind kind, const std::string& tensor) {
  return std::ranges::any_of(report.summary.warnings, [&](const Warning& w) {
    return w.kind == kind && w.tensor == tensor;
  });
}

std::string text_of(const CaseReport& report) { return text_report({&report, 1}, false); }

}  // namespace consistency::test
