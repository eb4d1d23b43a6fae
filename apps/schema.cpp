#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "libconsistency/spec/alias.hpp"
#include "libconsistency/spec/form.hpp"

namespace consistency::app {
namespace {

using Schema = nlohmann::ordered_json;
using spec::Form;

Schema of_type(std::string_view type) { return {{"type", type}}; }
Schema defined_as(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }

Schema any_of(const std::vector<Schema>& alternatives) {
  Schema flat = Schema::array();
  for (const Schema& alternative : alternatives) {
    for (const Schema& part : alternative.value("anyOf", Schema::array({alternative})))
      flat.push_back(part);
  }
  return {{"anyOf", flat}};
}

/// Where it is optional, null takes the default.
Schema property(Schema schema, const std::string& description, bool is_optional) {
  if (is_optional) schema = any_of({schema, of_type("null")});
  schema["description"] = description;
  return schema;
}

Schema closed_object(const Schema& properties) {
  return {{"properties", properties}, {"additionalProperties", false}};
}

Schema number_within(std::string_view type, const Form& form) {
  Schema schema = of_type(type);
  if (form.minimum) schema["minimum"] = *form.minimum;
  if (form.maximum) schema["maximum"] = *form.maximum;
  return schema;
}

Schema default_of(const Attribute& attribute) {
  return std::visit(
      []<class T>(const T& value) -> Schema {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return nullptr;
        } else if constexpr (std::is_same_v<T, Pair>) {
          return value.h;
        } else {
          return value;
        }
      },
      attribute.fallback);
}

class SchemaWriter {
 public:
  explicit SchemaWriter(const Catalogue& catalogue) : catalogue_(catalogue) {}

  Schema whole() {
    Schema spec = schema_of(spec::spec_form());
    spec["anyOf"] = Schema::parse(
        R"([{"required": ["op", "inputs"]}, {"required": ["graph", "inputs"]}, {"required": ["matrix"]}])");
    definitions_["spec"] = spec;
    definitions_["op"] = operator_names();
    definitions_["by_operator"] = rules_by_operator();
    definitions_["elements"] = any_of({of_type("number"),
                                       of_type("boolean"),
                                       {{"enum", {"nan", "inf", "-inf"}}},
                                       {{"type", "array"}, {"items", defined_as("elements")}}});
    return {{"$schema", "http://json-schema.org/draft-07/schema#"},
            {"title", "A spec for consistency-check, or a list of them"},
            {"if", of_type("array")},
            {"then", {{"items", defined_as("spec")}, {"minItems", 1}}},
            {"else", defined_as("spec")},
            {"definitions", definitions_}};
  }

 private:
  Schema schema_of(const Form& form) {
    using enum Form::Kind;
    switch (form.kind) {
      case anything: return Schema::object();
      case flag: return of_type("boolean");
      case integer: return number_within("integer", form);
      case real: return number_within("number", form);
      case choice: return {{"enum", form.choices}};
      case elements: return defined_as("elements");
      case op: return defined_as("op");
      case backend: return {{"enum", catalogue_.backend_names()}};
      case short_context: return {{"enum", short_contexts()}};
      case operand: return any_of({of_type("string"), of_type("number")});
      case attributes: return of_type("object");
      case list:
      case numbers: return {{"type", "array"}, {"items", schema_of(form.parts.front())}};
      case record: return record_schema(form);
      case table: return table_schema(form);
      case either: return either_schema(form);
      default: return of_type("string");
    }
  }

  Schema either_schema(const Form& form) {
    std::vector<Schema> alternatives;
    for (const Form& part : form.parts) alternatives.push_back(schema_of(part));
    return any_of(alternatives);
  }

  Schema table_schema(const Form& form) {
    const bool is_inputs =
        form.parts[0].kind == Form::Kind::input || form.parts[0].kind == Form::Kind::port;
    const Schema value = schema_of(form.parts[1]);
    return {{"type", "object"},
            {"additionalProperties", is_inputs ? any_of({value, of_type("null")}) : value}};
  }

  Schema record_schema(const Form& form) {
    Schema schema = closed_object(Schema::object());
    schema["type"] = "object";
    for (const Form& part : form.parts) {
      schema["properties"][part.key] = property(schema_of(part), part.help, !part.required);
      if (part.required) schema["required"].push_back(part.key);
      if (part.kind == Form::Kind::op) schema["allOf"] = Schema::array({defined_as("by_operator")});
    }
    return schema;
  }

  Names short_contexts() const {
    Names contexts;
    for (const auto& backend : catalogue_.backends) {
      if (contains(backend->own_keys(), "file") || contains(backend->own_keys(), "call")) continue;
      for (const DType dtype : context_dtypes)
        contexts.push_back(fmt::format("{}:{}", backend->name(), name_of(dtype)));
    }
    return contexts;
  }

  Schema operator_names() const {
    std::map<std::string, std::string> summaries{
        {"custom", "Your own Python function is the definition."}};
    for (const Operator& op : catalogue_.operators) {
      summaries[op.name] = op.summary;
      for (const Alias* const alias : op.aliases) {
        for (const std::string& name : alias->refusal.empty() ? alias->names : Names{})
          summaries.emplace(name, "MXNet's operator, with its attributes and defaults.");
      }
    }
    Schema names = Schema::array();
    for (const auto& [name, summary] : summaries)
      names.push_back({{"const", name}, {"description", summary}});
    return {{"anyOf", names}};
  }

  Schema attributes_of(const Operator& op) {
    Schema properties = Schema::object();
    for (const Attribute& attribute : op.attributes) {
      properties[attribute.name] =
          property(schema_of(spec::attribute_form(attribute)),
                   attribute.help + (attribute.required ? " (required)" : ""), !attribute.required);
      if (!attribute.required) properties[attribute.name]["default"] = default_of(attribute);
    }
    return closed_object(properties);
  }

  static Schema ports_of(const Operator& op) {
    Schema properties = Schema::object();
    for (const Port& port : op.inputs)
      properties[port.name] = {{"description", port.layout + (port.optional ? ", optional" : "")}};
    return closed_object(properties);
  }

  Schema rules_by_operator() {
    Schema rules = Schema::array();
    for (const Operator& op : catalogue_.operators) {
      Schema& rule = rules.emplace_back();
      rule["if"]["properties"]["op"]["const"] = op.name;
      rule["if"]["required"] = Schema::array({"op"});
      rule["then"]["properties"] = {{"attrs", attributes_of(op)}, {"inputs", ports_of(op)}};
    }
    return {{"allOf", rules}};
  }

  const Catalogue& catalogue_;
  Schema definitions_;
};

}  // namespace

Status run(const SchemaArguments& /*arguments*/, const Catalogue& catalogue) {
  print(SchemaWriter(catalogue).whole().dump(2) + "\n");
  return Status::pass;
}

}  // namespace consistency::app
