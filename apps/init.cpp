#include <fmt/format.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"

namespace consistency::app {

Status run(const InitArguments& arguments, const Catalogue& catalogue) {
  const Operator& op = catalogue.require_operator(arguments.op);
  const Json example = parse_json(op.example_inputs, op.name);
  Names inputs;
  for (const Json& input : example.members())
    inputs.push_back(fmt::format("\"{}\": {}", input.key, input.text()));
  print(fmt::format(R"({{
  "name": "{0}",
  "op": "{0}",
  "attrs": {1},
  "inputs": {{
    {2}
  }},
  "contexts": ["cpu:f32", "gpu:f32", "gpu:f16"],
  "tolerance": "derived"
}}
)",
                    op.name, op.example_attributes, fmt::join(inputs, ",\n    ")));
  return Status::pass;
}

}  // namespace consistency::app
