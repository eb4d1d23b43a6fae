#pragma once

#include <filesystem>

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/io/json.hpp"
#include "libconsistency/spec/files.hpp"
#include "libconsistency/spec/graph_plan.hpp"
#include "libconsistency/spec/spec.hpp"

// The readers of a spec's sections, which read.cpp calls. Each has a file of its own.
namespace consistency::spec {

/// Reads "inputs", "op" or "graph", and "outputs". Gives the plan, and sets the spec's forward
/// program and its inputs' draws for these `sizes`.
GraphPlan read_graph(const Json& root, const NodeChecks& checks, const Catalogue& catalogue,
                     Files& files, SizeReader& formulas, Sizes& sizes, Spec& spec);

/// The operator of a spec with `"op": "custom"`, made from its inputs, "attrs" and "outputs".
CustomPlan read_custom_operator(const Json& root, const std::vector<InputPlan>& inputs,
                                SizeReader& formulas);

/// Called for an `operand` of the node at `position` that no earlier node produces. If this node or
/// a later one produces it, fails and says whether the graph has a cycle or is only out of order.
void reject_later_output(const Json& graph, std::size_t position, const Json& operand);

/// Reads "rng": the generator, and the order of the draws.
void read_generator(const Json& root, Spec& spec);

Seed read_seed(const Json& value, const Generator& generator);

/// The dtype that `word` names, failing at `where`.
DType read_dtype(std::string_view word, const Json& where);

void read_contexts(const Json& root, const Catalogue& catalogue,
                   const std::filesystem::path& folder, Spec& spec);

/// Reads the keys of a context that describe an outside kernel. `root` is the whole spec.
Binding read_binding(const Json& entry, const std::string& backend, const Json& root,
                     const Program& program, const std::filesystem::path& folder);

/// Reads a custom operator's "reference", where that names a function.
Binding read_reference(const Json& root, const Program& program,
                       const std::filesystem::path& folder);

/// The same binding for a program with other sizes. Throws BadInput where its arithmetic fails
/// there.
std::shared_ptr<const Binding> refit(const Binding& binding, const Program& program);

/// Loads each `recorded` context's file, and makes sure that the spec's inputs are the ones it was
/// recorded on: a random input is taken from the file, or else drawn from NumPy's stream at the
/// spec's own seed.
void read_recordings(const Json& root, Files& files, Spec& spec);

/// Reads "tolerance". Fails unless it covers every pair of the spec's contexts.
void read_tolerance(const Json& root, Spec& spec);

}  // namespace consistency::spec
