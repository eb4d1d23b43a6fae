#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency {
namespace {

using Value = nlohmann::ordered_json;

constexpr int report_version = 1;

/// JSON has no NaN or infinity. These spellings are what Python's and JavaScript's parsers of
/// numbers take.
Value number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

Value allowance_node(const std::optional<Allowance>& allowance) {
  return allowance ? Value{{"rtol", allowance->rtol}, {"atol", number(allowance->atol)}} : Value();
}

template <class Items, class Convert>
Value list(const Items& items, Convert convert) {
  Value nodes = Value::array();
  for (const auto& item : items) nodes.push_back(convert(item));
  return nodes;
}

void add_explanation(Value& node, const Explanation& explanation) {
  node["cause"] = name_of(explanation.cause);
  node["wrong_contexts"] = explanation.wrong_contexts;
  node["explanation"] = fmt::format("{}", fmt::join(explanation.sentences, " "));
  if (explanation.truth) node["true_value"] = number(*explanation.truth);
  node["distances"] = list(explanation.distances, [](const Distance& d) -> Value {
    return {{"context", d.context},
            {"value", number(d.value)},
            {"ulp", number(d.ulps)},
            {"sigma", number(d.sigmas)}};
  });
  if (const auto& name = explanation.node) {
    node["node"] = {{"index", name->position},
                    {"op", name->op},
                    {"pass", name->backward ? "backward" : "forward"}};
  }
  if (explanation.condition) node["condition_number"] = number(*explanation.condition);
  if (explanation.cause == Cause::defect) {
    node["patterns"] = explanation.patterns;
  } else {
    node["undecidable"] = explanation.is_undecidable;
    node["sufficient_tolerance"] = allowance_node(explanation.sufficient_tolerance);
  }
}

Value failure_node(const Finding& finding, std::ptrdiff_t case_index) {
  const Failure& failure = *finding.failure;
  Value node{{"case", case_index},
             {"seed", failure.seed},
             {"phase", name_of(failure.phase)},
             {"tensor", failure.tensor},
             {"a_context", failure.a_context},
             {"b_context", failure.b_context},
             {"error", number(failure.error)},
             {"location", failure.location},
             {"a", number(failure.a)},
             {"b", number(failure.b)},
             {"failed_elements", failure.failed},
             {"elements", failure.elements}};
  if (!failure.guard.empty()) {
    node["guard"] = failure.guard;
  } else {
    node["dtype"] = name_of(failure.dtype);
    node["ulp"] = number(ulp_distance(failure.a, failure.b, failure.dtype));
    node["tolerance"] = failure.allowance ? allowance_node(failure.allowance)
                                          : Value{{"bound", number(failure.bound)}};
  }
  add_explanation(node, failure.explanation);
  node["reproduce"] = finding.command();
  return node;
}

Value seeds_node(std::span<const CaseReport> cases) {
  const SeedCount count = count_seeds(cases);
  Value node{{"run", count.run}, {"failed", count.failing.size()}, {"failing", count.failing}};
  for (const CaseReport& report : cases) {
    if (report.tally.runs > 0)
      node["first"] = std::min(report.first_seed, node.value("first", report.first_seed));
  }
  return node;
}

Value context_node(const ContextReport& context) {
  return {{"name", context.name},
          {"backend", context.backend},
          {"dtype", name_of(context.dtype)},
          {"accumulate", name_of(context.accumulate)},
          {"tf32", context.tf32},
          {"ran", context.ran},
          {"detail", context.detail},
          {"missing", context.missing},
          {"notes", context.notes}};
}

Value case_node(const CaseReport& report) {
  Value node{{"file", report.file}, {"name", report.name}};
  if (report.matrix_index)
    node["matrix"] = {{"index", *report.matrix_index}, {"cell", report.matrix_cell}};
  node["verdict"] = verdict_of(status_of({&report, 1}));
  node["tolerance"] = report.tolerance;
  node["contexts"] = list(report.contexts, context_node);
  node["seeds"] = seeds_node({&report, 1});
  node["margins"] = list(report.tally.margins, [](const Margin& m) -> Value {
    return {{"tensor", m.tensor},
            {"share", number(m.share)},
            {"a_context", m.a_context},
            {"b_context", m.b_context},
            {"seed", m.seed}};
  });
  return node;
}

}  // namespace

std::string json_report(std::span<const CaseReport> cases) {
  const Status status = status_of(cases);
  Value root{{"version", report_version},
             {"verdict", verdict_of(status)},
             {"exit_code", static_cast<int>(status)},
             {"seeds", seeds_node(cases)}};
  root["failures"] = list(findings_of(cases),
                          [&](const Finding& f) { return failure_node(f, f.in - cases.data()); });
  root["warnings"] = root["variations"] = root["errors"] = Value::array();
  for (std::size_t index = 0; index < cases.size(); ++index) {
    for (const Warning& w : cases[index].tally.warnings) {
      root["warnings"].push_back({{"case", index},
                                  {"kind", name_of(w.kind)},
                                  {"tensor", w.tensor},
                                  {"contexts", w.contexts},
                                  {"affected_elements", w.affected},
                                  {"elements", w.elements},
                                  {"seeds", w.runs},
                                  {"first_seed", w.first_seed},
                                  {"message", text_of(w)}});
    }
    for (const Variation& v : cases[index].tally.variations) {
      root["variations"].push_back({{"case", index},
                                    {"context", v.context},
                                    {"tensor", v.tensor},
                                    {"affected_elements", v.affected},
                                    {"ulp", number(v.ulps)},
                                    {"within_bounds", v.within_bounds}});
    }
    for (const Problem& problem : cases[index].problems) {
      root["errors"].push_back({{"case", index}, {"message", problem.message}});
    }
  }
  root["cases"] = list(cases, case_node);
  return root.dump(2, ' ', false, Value::error_handler_t::replace) + "\n";
}

}  // namespace consistency
