#include "libconsistency/spec/form.hpp"

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/external/simulator.hpp"
#include "libconsistency/graph/freedom.hpp"
#include "libconsistency/random/special_values.hpp"

namespace consistency::spec {
namespace forms {
namespace {

using enum Form::Kind;

Form one_of(Names choices) { return {.kind = choice, .choices = std::move(choices)}; }
Form from(double minimum, Form::Kind kind) { return {.kind = kind, .minimum = minimum}; }
Form one_or_list(const Form& item) { return {either, {item, {list, {item}}}}; }

Form field(std::string key, Form form, std::string help) {
  form.key = std::move(key);
  form.help = std::move(help);
  return form;
}

Form needed(Form form) {
  form.required = true;
  return form;
}

Names dtype_names(bool only_computing) {
  Names names;
  for (const DTypeInfo& row : dtype_table) {
    if (only_computing ? can_compute_in(row.dtype) : row.dtype != DType::raw)
      names.emplace_back(name_of(row.dtype));
  }
  return names;
}

const Names computing_dtypes = dtype_names(true);
const Names all_dtypes = dtype_names(false);

/// A size: a fixed `number`, an expression of named sizes, or a range that each seed draws from.
Form size(const Form& number = {integer}) {
  const Form end{either, {{integer}, {word}}};
  const Form range{
      record,
      {field("min", end, "The smallest size drawn."), field("max", end, "The largest size drawn."),
       field("one_of", {numbers, {{integer}}}, "The sizes to draw from.")}};
  return {either, {number, {word}, range}};
}

Form shape() { return {numbers, {size(from(0, integer))}}; }

Form input_values() {
  const Form details{
      record,
      {field("shape", shape(), "The sizes of the axes."),
       field("dist",
             one_of({"normal", "uniform", "integer", "boolean", "arange", "constant", "boxes",
                     "like"}),
             "What to draw. By default standard normal, or what the operator needs."),
       field("mean", {real}, "Of normal; 0 by default."),
       field("std", from(0, real), "Of normal; 1 by default."),
       field("low", {real}, "Of uniform and integer; 0 by default."),
       field("high", {real}, "Of uniform, 1 by default. Of integer, the first that is not drawn."),
       field("p", {.kind = real, .minimum = 0, .maximum = 1}, "Of boolean: the chance of true."),
       field("start", {real}, "Of arange; 0 by default."),
       field("step", {real}, "Of arange; 1 by default."),
       field("value", {elements}, "Of constant: every element's."),
       field("values", {elements}, "Nested lists, or a flat list with a shape."),
       field("file", {text}, "A .safetensors, .npz or .npy file, from the spec's folder."),
       field("tensor", {text}, "Which tensor of the file; by default that of this name."),
       field("indices", {flag},
             "In a graph or a custom operator: it is i64. For the latter, the integer dist implies "
             "that."),
       field("tile_to", {numbers, {from(0, integer)}},
             "A shape to repeat or cut the given values to."),
       field("special", one_of(special_names), "Values to lay over the draw, as a hunt does."),
       field("dtype", one_of(all_dtypes), "Its own, in every context."),
       field("layout", one_of(layout_names), "How it lies in memory, for your own kernel.")}};
  return {either, {shape(), details}};
}

Form node() {
  return {
      record,
      {field("op", {op}, "The operator."),
       field("attrs", {attributes}, "The operator's attributes."),
       field(
           "inputs", {table, {{port}, {operand}}},
           "For each input of the operator: an input of the spec, an earlier output or a number."),
       field("dtype", one_of({"f64", "f32", "f16", "bf16", "i64"}),
             "The node's own type, in every context."),
       field("output", {new_tensor}, "A name for the result.")}};
}

Form call_and_arguments() {
  return {record,
          {field("call", {word}, "A function; for Python, file.py:name or module:name."),
           field("args", {list, {{anything}}},
                 "What to pass: tensors, sizes, attributes, arithmetic, stream or null."),
           field("grid", one_or_list({anything}),
                 "For a __global__ function: the blocks along each axis."),
           field("block", one_or_list({anything}),
                 "For a __global__ function: the threads along each axis."),
           field("shared", {anything},
                 "For a __global__ function: its bytes of dynamic shared memory.")}};
}

Form function() { return {either, {{word}, call_and_arguments()}}; }

/// A record of the fields in `own`, followed by those that describe an outside function.
Form with_function_keys(std::vector<Form> own) {
  for (Form& key : call_and_arguments().parts) own.push_back(std::move(key));
  own.insert(
      own.end(),
      {field("forward", function(), "The function of the forward pass."),
       field("backward", function(), "The function of the backward pass."),
       field("framework", one_of(framework_names), "Whose arrays Python gets."),
       field("python", {text}, "The interpreter; by default $CONSISTENCY_PYTHON or python3."),
       field("timeout", from(0, real), "Seconds after which a call has hung; 120 by default.")});
  return {record, std::move(own)};
}

Form buffer() {
  const Form sizes{numbers, {{either, {{integer}, {word}}}}};
  return {either,
          {sizes,
           {record,
            {field("shape", sizes, "Numbers, or arithmetic such as 2 * data.shape[1]."),
             field("dtype", one_of(all_dtypes), "f32 by default."),
             field("fill", {elements}, "What it starts as; NaN by default.")}}}};
}

Form context() {
  Form details = with_function_keys({
      field("backend", {backend}, "What runs."),
      field("dtype", one_of(computing_dtypes), "The type that tensors are stored in."),
      field("accumulate", one_of(computing_dtypes),
            "The kernel computes in this type or a wider one."),
      field("tf32", {flag}, "The kernel may round the operands of products to 11 bits."),
      field("flush_subnormals", {flag}, "The kernel may take subnormal numbers for zero."),
      field("allow", one_or_list(one_of(names_of(freedom_table))), "Freedoms beyond the defaults."),
      field("forbid", one_or_list(one_of(names_of(freedom_table))),
            "Freedoms that it must not take."),
      field("dtypes", {table, {{tensor}, one_of(all_dtypes)}}, "Other dtypes for single inputs."),
      field("optional", {flag}, "Where it cannot run, skip it instead of exiting 3."),
      field("file", {text}, "Recorded results, a .cu or .cpp file, or a plug-in."),
      field("tensor", {tensor}, "Which result a recorded .npy file holds."),
      field("phase", one_of({"train", "predict"}), "The pass that was recorded; train by default."),
      field("setup", function(), "A function that runs once in each process."),
      field("include", one_or_list({text}), "Folders of headers."),
      field("defines", {table, {{word}, {anything}}}, "Macros, with their values."),
      field("flags", one_or_list({text}), "Options for the compiler."),
      field("device", one_of(device_names), "Where it runs."),
      field("arch", one_of(external::architecture_names()),
            "The simulated device; sm_80 by default."),
      field("waive", one_or_list({text}),
            "Guards of the simulator to pass over, as data_race@k.cu:12."),
      field("isa", {word}, "The newest instruction set that oneDNN may use, such as avx2."),
      field("buffers", {table, {{new_tensor}, buffer()}},
            "Workspace, kept from forward to backward."),
      field("zeroed", one_or_list({tensor}),
            "Results and buffers that are zeroed before each call."),
      field("in_place", {table, {{tensor}, {tensor}}},
            "Each result that shares an input's memory."),
      field("may_overwrite", one_or_list({tensor}), "Inputs that the kernel may use as scratch."),
  });
  return {either, {{short_context}, std::move(details)}};
}

Form tolerance() {
  const Form allowance{record,
                       {field("rtol", from(0, real), "The relative tolerance."),
                        field("atol", from(0, real), "The absolute tolerance.")}};
  Form fixed = allowance;
  for (const std::string& dtype : computing_dtypes)
    fixed.parts.push_back(
        field(dtype, allowance, "For pairs whose narrower side is " + dtype + "."));
  return {either, {one_of({"derived", "estimated", "mxnet", "pytorch"}), fixed}};
}

Form generator() {
  const Form skip{record,
                  {field("normal", from(0, integer), "Normal draws to discard."),
                   field("uniform", from(0, integer), "Uniform draws to discard."),
                   field("uint32", from(0, integer), "32-bit draws to discard.")}};
  return {record,
          {field("kind", one_of({"counter", "numpy"}), "numpy draws what numpy.random.seed would."),
           field("order", {list, {{tensor}}}, "The tensors that numpy draws first."),
           field("skip", {list, {skip}}, "What numpy discards before that.")}};
}

Form expectation() {
  return {record,
          {needed(field("reason", {text}, "Why it fails.")),
           field("tensor", {tensor}, "Only failures on this tensor."),
           field("cause", {word}, "Only failures with this cause."),
           field("context", {integer}, "Only failures of this context, by its number."),
           field("cell", {text}, "Only in this case of the matrix."),
           field("strict", {flag}, "Whether a pass is then a failure.")}};
}

Form expected_failure() { return one_or_list({either, {{text}, expectation()}}); }

Form requirements() {
  const Form limits{record,
                    {field("min", from(0, integer), "The smallest size."),
                     field("max", from(0, integer), "The largest size."),
                     field("multiple_of", from(1, integer), "What the size is a multiple of."),
                     field("power_of_two", {flag}, "The size is a power of two."),
                     field("one_of", {numbers, {from(0, integer)}}, "The only sizes.")}};
  return {record,
          {field("sizes", {table, {{word}, {either, {from(0, integer), limits}}}},
                 "For an axis, such as data.shape[1]: its one size, or its limits."),
           field("finite", {flag}, "No input holds a NaN or an infinity."),
           field("nonempty", {flag}, "No axis has the size 0."),
           field("layouts", one_or_list(one_of(layout_names)), "The only layouts.")}};
}

Form whole_spec() {
  const Form request = one_of({"write", "add", "null"});
  const Form head_file{record, {field("file", {text}, "A tensor file that holds output.grad.")}};
  return {
      record,
      {
          field("$schema", {text}, "For editors. The checker ignores it."),
          field("version", {.kind = integer, .minimum = 1, .maximum = 1}, "Of the format."),
          field("name", {text}, "Shown in reports."),
          field("op", {op}, "The operator."),
          field("attrs", {attributes}, "The operator's attributes."),
          field("graph", {list, {node()}}, "Several operators, in place of op."),
          field("outputs", {either, {{list, {{tensor}}}, {table, {{new_tensor}, shape()}}}},
                "A graph's results, or the shape of each result of a custom operator."),
          field(
              "reference",
              with_function_keys({field("device", one_of(device_names), "Where it runs."),
                                  field("file", {text}, "A saved trace, in place of a function.")}),
              "The definition of a custom operator."),
          field("inputs", {table, {{input}, input_values()}}, "Each input's shape and values."),
          field("contexts", {list, {context()}}, "What to run: BACKEND:DTYPE, or an object."),
          field("tolerance", tolerance(), "What counts as a difference; derived by default."),
          field("cast", one_of({"shared", "per_context"}), "How the inputs of a pair are rounded."),
          field("grad_req", {either, {request, {table, {{tensor}, request}}}},
                "What the backward pass does with the gradients, of all inputs or of single ones."),
          field("head_grad", {either, {one_of({"random", "output", "ones"}), head_file}},
                "What flows into the backward pass."),
          field("gradients", {table, {{tensor}, input_values()}},
                "The values of OUTPUT.grad or INPUT.grad.initial, written as an input's are."),
          field("seed", from(0, integer), "Of the random draws; a fresh one by default."),
          field("rng", generator(), "The random generator."),
          field("sizes", {table, {{word}, size()}}, "Sizes that each seed draws, by name."),
          field("edges", {flag}, "Draw the inputs that break kernels."),
          field("requires", requirements(),
                "What the kernel needs of its inputs. A hunt stays inside it."),
          field("promises", one_or_list(one_of(promise_names)),
                "What a hunt holds the kernel to, bit for bit."),
          field("matrix", {table, {{text}, {list, {{anything}}}}},
                "Lists of values by dotted path. Their product gives the cases."),
          field("expected_failure", expected_failure(), "A known failure, with its reason."),
      }};
}

Form attribute_values(const Attribute& attribute) {
  const Form whole{.kind = integer, .minimum = attribute.minimum, .maximum = attribute.maximum};
  Form number{.kind = real, .minimum = attribute.minimum, .maximum = attribute.maximum};
  switch (attribute.kind) {
    case AttributeKind::flag: return {flag};
    case AttributeKind::integer: return size(whole);
    case AttributeKind::pair:
    case AttributeKind::list: return size({either, {whole, {numbers, {size(whole)}}}});
    case AttributeKind::real: return number;
    case AttributeKind::real_pair: return {numbers, {number}};
    default: return one_of(attribute.choices);
  }
}

}  // namespace
}  // namespace forms

Names Form::keys() const {
  Names names;
  for (const Form& part : parts) names.push_back(part.key);
  return names;
}

Form expectation_form() { return forms::expectation(); }

const Form& spec_form() {
  static const Form form = forms::whole_spec();
  return form;
}

Form attribute_form(const Attribute& attribute) {
  return forms::field(attribute.name, forms::attribute_values(attribute), attribute.help);
}

}  // namespace consistency::spec
