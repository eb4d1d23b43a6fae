#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apps/commands.hpp"
#include "apps/console.hpp"
#include "apps/starter.hpp"
#include "libconsistency/io/bytes.hpp"

namespace consistency::app {
namespace {

std::string spec_for(const Operator& op, const std::string& contexts) {
  const Json example = parse_json(op.example_inputs, op.name);
  Names inputs;
  for (const Json& input : example.members())
    inputs.push_back(fmt::format("\"{}\": {}", input.key, input.text()));
  return fmt::format(R"({{
  "name": "{0}",
  "op": "{0}",
  "attrs": {1},
  "inputs": {{
    {2}
  }},
  "contexts": [{3}],
  "tolerance": "derived"
}}
)",
                     op.name, op.example_attributes, fmt::join(inputs, ",\n    "), contexts);
}

}  // namespace

Status run(const InitArguments& arguments, const Catalogue& catalogue) {
  const Operator& op = catalogue.require_operator(arguments.op);
  const std::string plain = spec_for(op, op.has_kernels    ? R"("cpu:f32", "gpu:f32", "gpu:f16")"
                                         : op.is_quantized ? R"("cpu:f32", "cpu:bf16")"
                                                           : R"("reference:f32")");
  if (arguments.starter.empty()) {
    print(plain);
    return Status::pass;
  }

  const Starter starter =
      starter_for(arguments.starter, read_specs(plain, op.name, catalogue).front());
  if (std::filesystem::exists(starter.file)) {
    notify(fmt::format("{} is there already, and is left as it is.", starter.file));
  } else {
    io::write_file(starter.file, starter.code);
    notify(std::string(trim(fmt::format("wrote {}. {}", starter.file, starter.next_step))));
  }
  print(spec_for(op, "\n    " + starter.context + "\n  "));
  return Status::pass;
}

}  // namespace consistency::app
