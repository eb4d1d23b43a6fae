#include "ops/norm/op.hpp"

#include <fmt/format.h>

namespace consistency::ops::norm {
namespace {

Kind kind_of(const Node& node) {
  static const std::map<std::string, Kind> kinds{{"layer_norm", Kind::layer},
                                                 {"rms_norm", Kind::rms},
                                                 {"group_norm", Kind::group},
                                                 {"batch_norm", Kind::batch}};
  return kinds.at(node.op->name);
}

void check_batch(const Node& node, const Geometry& g) {
  if (g.length == 1) node.reject(port::data, "training needs more than one value in each channel");
  node.require_shape(port::running_mean, {g.channels}, "one value for each channel");
  node.require_shape(port::running_var, {g.channels}, "one value for each channel");
  if (node.has(port::running_mean) != node.has(port::running_var)) {
    throw OperandError(node.has(port::running_mean) ? "running_mean" : "running_var",
                       "running_mean and running_var go together. Give both, or neither.");
  }
}

PortShapes result_shapes(const Node& node) {
  const Geometry g(node);
  const Shape& data = node.shape(port::data);
  const Shape rows(data.begin(), data.end() - 1);
  switch (g.kind) {
    case Kind::layer: return {data, rows, rows};
    case Kind::rms: return {data, {}, rows};
    case Kind::group: return {data, {}, {}};
    default:
      return {data, node.input_shapes[port::running_mean], node.input_shapes[port::running_var]};
  }
}

Operator normalisation(std::string name, std::string summary, const std::string& layout,
                       const std::string& example) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .inputs = {{"data", layout},
                     {.name = "weight", .layout = "[C]", .optional = true},
                     {.name = "bias", .layout = "[C]", .optional = true}},
          .results = {{"output", true}, {""}, {""}},
          .attributes =
              {Attribute::real("eps", 1e-5, "added to the variance, inside the root").at_least(0)},
          .result_shapes = result_shapes,
          .example_inputs = example};
}

Operator over_the_last_axis(std::string name, std::string summary, std::string mean) {
  Operator op = normalisation(std::move(name), std::move(summary), "[..., C]",
                              R"({"data": [5, 257], "weight": [257], "bias": [257]})");
  op.results = {{"output", true}, {std::move(mean)}, {"rstd"}};
  op.keeps_full_precision = [](const Node& /*node*/, const std::string& port) {
    return port == "mean" || port == "rstd";
  };
  return op;
}

}  // namespace

Geometry::Geometry(const Node& node) : kind(kind_of(node)), eps(node.attributes.real("eps")) {
  const Shape& data = node.shape(port::data);
  const bool is_last = kind == Kind::layer || kind == Kind::rms;
  if (data.size() < (is_last ? 1 : 2))
    node.reject(port::data, "it needs the axes " + node.op->inputs[port::data].layout);
  const auto axis = is_last ? data.end() - 1 : data.begin() + 1;
  samples = element_count({data.begin(), axis});
  channels = *axis;
  places = element_count({axis + 1, data.end()});
  node.require_shape(port::weight, {channels}, "one value for each of the data's C channels");
  node.require_shape(port::bias, {channels}, "one value for each of the data's C channels");

  const Index groups = kind == Kind::group ? node.attributes.integer("num_groups") : 1;
  if (channels % groups != 0) {
    throw OperandError("num_groups",
                       fmt::format("it must divide the data's {}.", counted(channels, "channel")));
  }
  sets = kind == Kind::batch ? channels : samples * groups;
  length = (kind == Kind::batch ? samples : channels / groups) * places;
  if (kind != Kind::batch) return;
  momentum = node.attributes.real("momentum");
  check_batch(node, *this);
}

void add_to(Operators& operators) {
  operators.push_back(over_the_last_axis(
      "layer_norm", "(x - mean) / sqrt(variance + eps), over the last axis.", "mean"));
  operators.push_back(
      over_the_last_axis("rms_norm", "x / sqrt(mean(x^2) + eps), over the last axis.", ""));

  Operator& group = operators.emplace_back(
      normalisation("group_norm", "Normalises each group of channels of each sample.",
                    "[N, C, ...]", R"({"data": [2, 6, 5, 7], "weight": [6], "bias": [6]})"));
  group.attributes.push_back(
      Attribute::integer("num_groups", {}, "a divisor of C").needed().at_least(1));
  group.example_attributes = R"({"num_groups": 3})";

  Operator& batch = operators.emplace_back(normalisation(
      "batch_norm",
      "Normalises each channel by the batch's statistics, or in inference by the running ones.",
      "[N, C, ...]",
      R"({"data": [4, 3, 5, 7], "weight": [3], "bias": [3], "running_mean": [3], "running_var": [3]})"));
  batch.inputs.push_back(
      {.name = "running_mean", .layout = "[C]", .optional = true, .differentiable = false});
  batch.inputs.push_back({.name = "running_var",
                          .layout = "[C]",
                          .optional = true,
                          .differentiable = false,
                          .natural_distribution = [](const Node& /*node*/) -> Distribution {
                            return Uniform{0.5, 1.5};
                          }});
  batch.results = {{"output", true}, {"running_mean"}, {"running_var"}};
  batch.attributes.push_back(
      Attribute::real("momentum", 0.1, "the batch's share in the new running statistics")
          .at_least(0)
          .at_most(1));
  batch.depends_on_phase = true;
}

}  // namespace consistency::ops::norm
