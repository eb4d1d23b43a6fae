#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "apps/commands.hpp"
#include "apps/console.hpp"

namespace consistency::app {
namespace {

std::string default_text(const Attribute& attribute) {
  return attribute.required ? "required" : attribute_text(attribute.fallback);
}

std::string describe(const Operator& op) {
  std::string text = fmt::format("{}\n  {}\n", op.name, op.summary);
  for (const Port& port : op.inputs) {
    text += fmt::format("  input   {:<16} {}{}{}\n", port.name, port.layout,
                        port.optional ? ", optional" : "",
                        port.differentiable || op.is_optimizer ? ""
                        : port.holds == Port::Holds::indices   ? ", i64"
                                                               : ", no gradient");
  }
  for (const Attribute& attribute : op.attributes) {
    const std::string choices =
        attribute.choices.empty() ? "" : listed(attribute.choices, "or") + ": ";
    text += fmt::format("  attr    {:<16} {:<9} {}{}\n", attribute.name, default_text(attribute),
                        choices, attribute.help);
  }
  Names results = names_of(op.results);
  std::erase(results, "");
  return text + fmt::format("  result  {}\n", fmt::join(results, ", "));
}

/// A row of the manual's table.
std::string table_row(const Operator& op) {
  Names inputs, attributes;
  for (const Port& port : op.inputs)
    inputs.push_back(port.optional ? "[" + port.name + "]" : port.name);
  for (const Attribute& attribute : op.attributes)
    attributes.push_back(attribute.required
                             ? attribute.name
                             : fmt::format("{} ({})", attribute.name, default_text(attribute)));
  return fmt::format("| `{}` | {} | {} |\n", op.name, fmt::join(inputs, ", "),
                     fmt::join(attributes, ", "));
}

/// The names of its inputs, attributes and results.
Json outline(const Operator& op) {
  Json node{Json::Kind::object};
  for (const auto& [key, names] : {std::pair("inputs", names_of(op.inputs)),
                                   {"attrs", names_of(op.attributes)},
                                   {"results", names_of(op.results)}}) {
    Json& list = node.set(key, {Json::Kind::list});
    for (const std::string& name : names) {
      if (!name.empty()) list.items.push_back(Json::of_text(name));
    }
  }
  return node;
}

}  // namespace

Status run(const OpsArguments& arguments, const Catalogue& catalogue) {
  Names names = arguments.ops;
  if (names.empty()) {
    names = names_of(catalogue.operators);
    std::ranges::sort(names);
  }
  if (arguments.format == "markdown") {
    print("| operator | inputs | attributes, with their defaults |\n|---|---|---|\n");
    for (const std::string& name : names) print(table_row(catalogue.require_operator(name)));
    return Status::pass;
  }
  if (arguments.format == "json") {
    Json all{Json::Kind::object};
    for (const std::string& name : names) all.set(name, outline(catalogue.require_operator(name)));
    print(all.text() + "\n");
    return Status::pass;
  }
  Names descriptions;
  for (const std::string& name : names)
    descriptions.push_back(describe(catalogue.require_operator(name)));
  print(fmt::format("{}", fmt::join(descriptions, "\n")));
  return Status::pass;
}

}  // namespace consistency::app
