#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/compare/comparison.hpp"
#include "libconsistency/report/json_value.hpp"
#include "libconsistency/report/rate.hpp"
#include "libconsistency/report/report.hpp"

namespace consistency {
namespace {

JsonValue allowance_node(const std::optional<Allowance>& allowance) {
  return allowance ? JsonValue{{"rtol", allowance->rtol}, {"atol", json_number(allowance->atol)}}
                   : JsonValue();
}

void add_explanation(JsonValue& node, const Explanation& explanation) {
  node["cause"] = name_of(explanation.cause);
  node["wrong_contexts"] = explanation.wrong_contexts;
  node["explanation"] = fmt::format("{}", fmt::join(explanation.sentences, " "));
  node["sentences"] = explanation.sentences;
  if (explanation.truth) node["true_value"] = json_number(*explanation.truth);
  node["distances"] = json_list(explanation.distances, [](const Distance& d) -> JsonValue {
    return {{"context", d.context},
            {"value", json_number(d.value)},
            {"ulp", json_number(d.ulps)},
            {"sigma", json_number(d.sigmas)}};
  });
  if (const auto& name = explanation.node) {
    node["node"] = {{"index", name->position},
                    {"op", name->op},
                    {"pass", name->backward ? "backward" : "forward"}};
  }
  if (explanation.condition) node["condition_number"] = json_number(*explanation.condition);
  if (explanation.cause == Cause::defect) {
    node["patterns"] = explanation.patterns;
  } else {
    node["undecidable"] = explanation.is_undecidable;
    node["sufficient_tolerance"] = allowance_node(explanation.sufficient_tolerance);
  }
}

JsonValue excerpt_node(const Excerpt& excerpt) { return json_list(excerpt.values, json_number); }

JsonValue failure_node(const Finding& finding, std::ptrdiff_t case_index) {
  const Failure& failure = *finding.failure;
  JsonValue node{{"case", case_index},
                 {"seed", failure.seed},
                 {"phase", name_of(failure.phase)},
                 {"tensor", failure.tensor},
                 {"a_context", failure.a_context},
                 {"b_context", failure.b_context},
                 {"error", json_number(failure.error)},
                 {"location", failure.location},
                 {"a", json_number(failure.a)},
                 {"b", json_number(failure.b)},
                 {"failed_elements", failure.failed},
                 {"elements", failure.elements}};
  if (failure.is_estimate) node["failed_elements_estimated"] = true;
  if (!failure.guard.empty()) {
    node["guard"] = failure.guard;
  } else {
    node["dtype"] = name_of(failure.dtype);
    node["ulp"] = json_number(ulp_distance(failure.a, failure.b, failure.dtype));
    node["tolerance"] = failure.allowance ? allowance_node(failure.allowance)
                                          : JsonValue{{"bound", json_number(failure.bound)}};
    node["label"] = failure.label;
    node["shape"] = failure.a_excerpt.shape;
    node["a_start"] = excerpt_node(failure.a_excerpt);
    node["b_start"] = excerpt_node(failure.b_excerpt);
  }
  if (!failure.sizes.empty()) node["sizes"] = failure.sizes;
  if (!failure.attributes.empty()) node["attributes"] = failure.attributes;
  add_explanation(node, failure.explanation);
  node["reproduce"] = finding.command();
  return node;
}

JsonValue seeds_node(std::span<const CaseReport> cases) {
  const SeedCount count = count_seeds(cases);
  JsonValue node{{"run", count.run}, {"failed", count.failed}, {"failing", count.failing}};
  for (const CaseReport& report : cases) {
    if (report.summary.runs > 0)
      node["first"] = std::min(report.first_seed, node.value("first", report.first_seed));
  }
  return node;
}

JsonValue context_node(const ContextReport& context) {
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

JsonValue margin_node(const Margin& margin) {
  return {{"tensor", margin.tensor},
          {"share", json_number(margin.share)},
          {"a_context", margin.a_context},
          {"b_context", margin.b_context},
          {"seed", margin.seed}};
}

JsonValue sensitivity_node(const Sensitivity& sensitivity) {
  JsonValue node{{"context", sensitivity.context},
                 {"tensor", sensitivity.tensor},
                 {"decided", sensitivity.is_decided},
                 {"smallest_error", json_number(sensitivity.smallest_error)},
                 {"share_used", json_number(sensitivity.share_used)},
                 {"seed", sensitivity.seed}};
  if (sensitivity.elements > 0) {
    node["judged"] = sensitivity.judged;
    node["elements"] = sensitivity.elements;
  }
  return node;
}

JsonValue group_node(const FailureGroup& group) {
  JsonValue node{{"tensor", group.tensor},
                 {"cause", name_of(group.cause)},
                 {"seeds", group.seeds},
                 {"worst_seed", group.worst_seed},
                 {"worst_error", json_number(group.worst_error)}};
  if (!group.guard.empty()) node["guard"] = group.guard;
  if (!group.expected.empty()) node["expected"] = group.expected;
  return node;
}

JsonValue summary_node(const SweepSummary& summary) {
  const Rate rate = rate_of(summary.failed + summary.expected, summary.decided);
  return {{"decided", summary.decided},
          {"expected", summary.expected},
          {"failure_rate", {{"estimate", rate.estimate}, {"low", rate.low}, {"high", rate.high}}},
          {"groups", json_list(summary.groups, group_node)},
          {"nearest_pass", summary.nearest_pass ? margin_node(*summary.nearest_pass) : JsonValue()},
          {"histogram", json_list(summary.shares.bins, [](const auto& bin) -> JsonValue {
             return {{"up_to", json_number(bin.first)}, {"seeds", bin.second}};
           })}};
}

JsonValue suggestion_node(const Suggestion& suggestion) {
  JsonValue tolerance;
  for (const auto& [dtype, allowance] : suggestion.tolerances)
    tolerance[name_of(dtype)] = allowance_node(allowance);
  return {{"tolerance", tolerance},
          {"flake_rate", suggestion.flake_rate},
          {"seeds", suggestion.seeds},
          {"missed", suggestion.missed},
          {"remark", suggestion.remark}};
}

JsonValue hunt_node(const HuntRecord& hunt) {
  const auto tried = [](const HuntRecord::Tried& one) -> JsonValue {
    return {{"kind", one.kind},
            {"trials", one.trials},
            {"undecided", one.undecided},
            {"varied", one.varied}};
  };
  const auto unsupported = [](const HuntRecord::Unsupported& one) -> JsonValue {
    return {{"reason", one.reason}, {"first_trial", one.first_trial}, {"trials", one.trials}};
  };
  return {{"seed", hunt.seed},
          {"trials", hunt.trials},
          {"findings", hunt.findings},
          {"tried", json_list(hunt.tried, tried)},
          {"not_supported", json_list(hunt.unsupported, unsupported)},
          {"not_tried", hunt.untried},
          {"notes", hunt.notes}};
}

JsonValue trigger_node(const Trigger& trigger) {
  return {{"kind", trigger.kind},
          {"rule", trigger.rule},
          {"shapes", trigger.shapes},
          {"spec", JsonValue::parse(trigger.spec)},
          {"reproduce", trigger.command}};
}

JsonValue case_node(const CaseReport& report) {
  JsonValue node{{"file", report.file}, {"name", report.name}, {"op", report.op}};
  if (report.matrix_index)
    node["matrix"] = {{"index", *report.matrix_index}, {"cell", report.matrix_cell}};
  node["verdict"] = report.is_idle() ? "skipped" : verdict_of(status_of({&report, 1}));
  node["command"] = report.command;
  node["tolerance"] = report.tolerance;
  node["edges"] = report.edges;
  node["attributes"] = report.attributes;
  node["strict"] = report.strict;
  if (report.sample > 0) node["sample"] = report.sample;
  node["repeats"] = report.repeats;
  node["contexts"] = json_list(report.contexts, context_node);
  for (int context = 0; context < std::ssize(report.contexts); ++context)
    node["contexts"][context]["needed"] = report.needed_by(context).names();
  for (const auto& [context, notes] : report.summary.observed)
    node["contexts"][context]["observed"] = notes;
  for (const auto& [where, loss] : report.summary.losses)
    node["quantization_loss"].push_back({{"node", where}, {"relative_error", loss}});
  node["seeds"] = seeds_node({&report, 1});
  node["summary"] = summary_node(report.summary);
  node["margins"] = json_list(report.summary.margins, margin_node);
  node["pairs"] = json_list(report.summary.pairs, margin_node);
  node["tensors"] = json_list(report.summary.sensitivities, sensitivity_node);
  for (const KnownFailure& known : report.known_failures)
    node["expected_failures"].push_back({{"reason", known.reason}, {"strict", known.is_strict}});
  if (report.suggestion) node["suggestion"] = suggestion_node(*report.suggestion);
  if (report.hunt) node["hunt"] = hunt_node(*report.hunt);
  if (report.trigger) node["finding"] = trigger_node(*report.trigger);
  if (!report.resume.empty()) node["resume"] = report.resume;
  if (const auto& shard = report.shard) {
    node["shard"] = {{"index", shard->index},
                     {"count", shard->count},
                     {"digest", shard->digest},
                     {"seeds", shard->seeds},
                     {"fail_fast", shard->fail_fast}};
  }
  return node;
}

}  // namespace

std::string json_report(std::span<const CaseReport> cases) {
  const Status status = status_of(cases);
  JsonValue root{{"version", report_version},
                 {"verdict", verdict_of(status)},
                 {"exit_code", static_cast<int>(status)},
                 {"seeds", seeds_node(cases)}};
  root["failures"] = json_list(
      findings_of(cases), [&](const Finding& f) { return failure_node(f, f.in - cases.data()); });
  root["warnings"] = root["variations"] = root["errors"] = JsonValue::array();
  for (std::size_t index = 0; index < cases.size(); ++index) {
    for (const Warning& w : cases[index].summary.warnings) {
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
    for (const Variation& v : cases[index].summary.variations) {
      root["variations"].push_back({{"case", index},
                                    {"context", v.context},
                                    {"tensor", v.tensor},
                                    {"affected_elements", v.affected},
                                    {"ulp", json_number(v.ulps)},
                                    {"within_bounds", v.within_bounds}});
    }
    for (const Problem& problem : cases[index].problems) {
      root["errors"].push_back(
          {{"case", index}, {"kind", name_of(problem.kind)}, {"message", problem.message}});
    }
  }
  root["cases"] = json_list(cases, case_node);
  return json_text(root);
}

}  // namespace consistency
