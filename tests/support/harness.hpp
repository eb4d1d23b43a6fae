#pragma once

#include <filesystem>

#include "libconsistency/bounds/solver.hpp"
#include "libconsistency/run/sweep.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency::test {

using Values = std::vector<double>;

const Catalogue& builtins();

/// Ends the test, which CTest then counts as skipped. Catch2 2 has no skip of its own.
void skip(const std::string& reason);

/// A path below the project's root.
std::filesystem::path source_path(const std::string& relative);

/// The .json files of a folder below the project's root. Fails the test if there are none.
std::vector<std::filesystem::path> specs_in(const std::string& folder);

std::vector<Spec> load(const std::filesystem::path& file, const Overrides& overrides = {});

/// The cases of a spec's text, as if read from spec.json.
std::vector<Spec> cases_of(const std::string& text, const Overrides& overrides = {});

/// The first case of a spec's text, as if read from spec.json.
Spec parse(const std::string& text, const Catalogue& catalogue = builtins());

/// The message of the `BadInput` that `action` throws, or "no error".
std::string bad_input_from(const std::function<void()>& action);

/// Fails the test where the case could not be tested.
CaseReport check(const Spec& spec, Seed first_seed = 0, std::uint64_t seeds = 1,
                 const Catalogue& catalogue = builtins());

/// As `check` on seed 0, but a tensor may stay undecided.
CaseReport check_allowing_undecided(const Spec& spec, const Catalogue& catalogue = builtins());

/// What the references need, for one precision's rounding of a seed's draws.
BoundInputs bound_inputs_of(const Spec& spec, const Precision& precision, Seed seed = 0);

/// One pass of one context, on these sources.
PassOutput run(const Program& program, const Context& context, const Tensors& sources, Phase phase,
               Seed seed = 0);

/// One training pass of one context, on that context's rounding of a seed's draws.
PassOutput run(const Spec& spec, const Context& context, Seed seed = 0);

/// The spec, with its first context replaced by a recording of that context's results on `seed`. It
/// shows no intermediates, as a fused kernel would not. The tensor named `changed` goes through
/// `change`.
Spec fused(Spec spec, Seed seed = 0, const std::string& changed = "",
           const std::function<double(Index, double)>& change = nullptr);

/// The tensor of this name that is computed last.
const Tensor& named(const Spec& spec, const PassOutput& trace, const std::string& name);

std::vector<double> values_of(const Tensor& tensor);

/// The worst failure on a tensor. Fails the test if there is none.
Failure failure_on(const CaseReport& report, const std::string& tensor);

std::string explanation_of(const Failure& failure);

bool has_warning(const CaseReport& report, Warning::Kind kind, const std::string& tensor);

std::string text_of(const CaseReport& report);

}  // namespace consistency::test
