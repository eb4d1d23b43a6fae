#include "apps/starter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/external/resources.hpp"
#include "libconsistency/external/signature.hpp"

namespace consistency::app {
namespace {

/// Plain C for one output element, where the operator has a short form. `x` is the data's element.
std::optional<std::string> formula_of(const std::string& op) {
  static const std::map<std::string, std::string> formulas{
      {"relu", "x < 0 ? 0 : x"},
      {"gelu", "0.5f * x * (1 + erff(x * 0.70710678f))"},
      {"silu", "x / (1 + expf(-x))"},
      {"sigmoid", "1 / (1 + expf(-x))"},
      {"tanh", "tanhf(x)"},
      {"exp", "expf(x)"},
      {"log", "logf(x)"},
      {"sqrt", "sqrtf(x)"},
      {"rsqrt", "1 / sqrtf(x)"},
      {"abs", "fabsf(x)"},
      {"round", "rintf(x)"},
      {"floor", "floorf(x)"},
      {"flatten", "x"},
      {"reshape", "x"}};
  const auto found = formulas.find(op);
  return found == formulas.end()
             ? std::nullopt
             : std::optional("const float x = data[i];\n  output[i] = " + found->second + ";");
}

/// The same for the operators that work along the last axis, which has `n` elements.
std::optional<std::string> row_formula_of(const std::string& op) {
  const std::string sum = "float sum = 0;\n  for (int k = 0; k < n; ++k) sum += ";
  const std::string largest =
      "float top = row[0];\n  for (int k = 1; k < n; ++k) top = fmaxf(top, row[k]);\n  ";
  const std::string exponentials =
      "const float* row = data + i / n * n;\n  " + largest + sum + "expf(row[k] - top);\n  ";
  const std::string own = "const float* row = data + i * n;\n  ";
  const std::string squares =
      "float squares = 0;\n  for (int k = 0; k < n; ++k) squares += (row[k] - mean) * (row[k] - "
      "mean);\n  ";
  const std::string normalised =
      squares +
      "output[i] = (data[i] - mean) / sqrtf(squares / n + eps) * weight[i % n] + bias[i % n];";
  const std::map<std::string, std::string> formulas{
      {"softmax", exponentials + "output[i] = expf(data[i] - top) / sum;"},
      {"log_softmax", exponentials + "output[i] = data[i] - top - logf(sum);"},
      {"sum", own + sum + "row[k];\n  output[i] = sum;"},
      {"mean", own + sum + "row[k];\n  output[i] = sum / n;"},
      {"amax", own + largest + "output[i] = top;"},
      {"layer_norm", "const float* row = data + i / n * n;\n  " + sum +
                         "row[k];\n  const float mean = sum / n;\n  " + normalised},
      {"rms_norm",
       "const float* row = data + i / n * n;\n  const float mean = 0;\n  " + normalised},
      {"linear",
       "const float* row = data + i / weight_0 * n;\n  " + sum +
           "row[k] * weight[i % weight_0 * n + k];\n  output[i] = sum + bias[i % weight_0];"},
      {"matmul", "const int columns = b_1;\n  " + sum +
                     "a[i / columns * n + k] * b[k * columns + i % columns];\n  output[i] = sum;"}};
  const auto found = formulas.find(op);
  return found == formulas.end() ? std::nullopt : std::optional(found->second);
}

struct Parameter {
  std::string type;
  std::string name;
  std::string argument;   ///< In "args".
  std::string from_call;  ///< In a plug-in.
};

void add_attributes(const external::Signature& signature, std::vector<Parameter>& parameters) {
  for (const auto& [name, value] : signature.attributes) {
    const std::string number = fmt::format(R"(consistency_attribute(call, "{}")->numbers)", name);
    if (std::holds_alternative<double>(value))
      parameters.push_back({"float", name, name, number + "[0]"});
    if (std::holds_alternative<Index>(value))
      parameters.push_back({"int", name, name, number + "[0]"});
    if (!std::holds_alternative<Pair>(value)) continue;
    parameters.push_back({"int", name + "_h", name + "[0]", number + "[0]"});
    parameters.push_back({"int", name + "_w", name + "[1]", number + "[1]"});
  }
}

/// Small floats and packed codes are bytes.
std::string pointer_to(const TensorInfo& tensor) {
  static const std::map<DType, std::string> types{{DType::f32, "float"},
                                                  {DType::i64, "int64_t"},
                                                  {DType::i32, "int32_t"},
                                                  {DType::i16, "int16_t"},
                                                  {DType::i8, "int8_t"}};
  const auto found = types.find(tensor.dtype.value_or(DType::f32));
  return (found != types.end() ? found->second : "uint8_t") + "*";
}

/// The result, the inputs, the sizes and the numeric attributes.
std::vector<Parameter> parameters_of(const external::Signature& signature, bool is_row_wise) {
  const Program& program = *signature.program;
  const auto tensor = [](const std::string& name) {
    return fmt::format(R"(consistency_tensor(call, "{}")->tensor)", name);
  };
  std::vector<Parameter> parameters;
  for (const auto& result : signature.results) {
    if (!result.is_optional || result.name == "scale")
      parameters.push_back({pointer_to(program.tensors[result.tensor]), result.name, result.name,
                            tensor(result.name) + ".data"});
  }
  std::vector<Parameter> sizes;
  for (const auto& input : signature.inputs) {
    if (input.tensor == no_tensor) continue;
    const TensorInfo& info = program.tensors[input.tensor];
    if (external::Signature::find(signature.results, input.name) == nullptr)
      parameters.push_back(
          {"const " + pointer_to(info), input.name, input.name, tensor(input.name) + ".data"});
    for (std::size_t axis = 0; axis < info.shape.size(); ++axis) {
      const bool is_n = is_row_wise && sizes.size() == axis && &input == signature.inputs.data() &&
                        axis + 1 == info.shape.size();
      sizes.push_back({"int", is_n ? "n" : fmt::format("{}_{}", input.name, axis),
                       fmt::format("{}.shape[{}]", input.name, is_n ? -1 : static_cast<int>(axis)),
                       fmt::format("{}.shape[{}]", tensor(input.name), axis)});
    }
  }
  parameters.insert(parameters.end(), sizes.begin(), sizes.end());
  add_attributes(signature, parameters);
  return parameters;
}

/// What both C starters are made of.
struct Outline {
  std::string op;
  std::string result;
  std::size_t result_bits;
  std::string body;
  std::vector<Parameter> parameters;

  explicit Outline(const external::Signature& signature)
      : op(signature.op),
        result(signature.results.front().name),
        result_bits(
            8 * size_of(signature.program->tensors[signature.results.front().tensor].dtype.value_or(
                    DType::f32))) {
    const std::optional<std::string> by_row = row_formula_of(op);
    body = formula_of(op).value_or(by_row.value_or(fmt::format(
        "// Compute element i here. Until then, the check says that {} is wrong.\n  {}[i] = 0;",
        result, result)));
    parameters = parameters_of(signature, by_row.has_value());
    std::erase_if(parameters, [&](const Parameter& p) {
      const bool is_written_out = !body.starts_with("//");
      return is_written_out && !p.type.ends_with('*') && p.name != "n" &&
             body.find(p.name) == std::string::npos;
    });
  }

  std::string list(std::string_view pattern, std::string_view separator = ", ") const {
    Names items;
    for (const Parameter& p : parameters)
      items.push_back(fmt::format(fmt::runtime(pattern), p.type, p.name, p.argument, p.from_call));
    return fmt::format("{}", fmt::join(items, separator));
  }
};

Starter source_starter(const Outline& o) {
  return {o.op + ".cu",
          fmt::format(R"(#include <cuda_runtime.h>

#include <cstdint>

// One thread for each element of the result.
__global__ void {0}_kernel({1}, int size) {{
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= size) return;
  {3}
}}

void {0}_forward({1}, int size, cudaStream_t stream) {{
  if (size == 0) return;
  {0}_kernel<<<(size + 255) / 256, 256, 0, stream>>>({2}, size);
}}
)",
                      o.op, o.list("{0} {1}"), o.list("{1}"), o.body),
          fmt::format(R"({{"backend": "source", "dtype": "f32", "file": "{0}.cu",
     "forward": {{"call": "{0}_forward", "args": [{1}, "{2}.size", "stream"]}}}})",
                      o.op, o.list(R"("{2}")"), o.result),
          ""};
}

Starter plugin_starter(const Outline& o) {
  const std::string build =
      fmt::format("cc -O2 -shared -fPIC -I {} {}.c -o {}.so -lm",
                  shell_word(external::resource("include").string()), o.op, o.op);
  return {o.op + ".c",
          fmt::format(R"(#include <consistency/plugin.h>
#include <math.h>

static void {0}_element({1}, int i) {{
  {3}
}}

static int are_contiguous(const ConsistencyCall* call) {{
  for (int t = 0; t < call->tensor_count; ++t) {{
    const DLTensor* tensor = &call->tensors[t].tensor;
    int64_t stride = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; stride *= tensor->shape[axis--])
      if (tensor->strides[axis] != stride) return 0;
  }}
  return 1;
}}

CONSISTENCY_EXPORT int consistency_abi_version(void) {{ return CONSISTENCY_ABI_VERSION; }}

// To have the gradients compared too, add a consistency_backward like this.
CONSISTENCY_EXPORT int consistency_forward(const ConsistencyCall* call) {{
  const DLTensor* result = &consistency_tensor(call, "{4}")->tensor;
  if (result->dtype.bits != {6} || !are_contiguous(call)) return CONSISTENCY_UNSUPPORTED;
  {5}

  int size = 1;
  for (int axis = 0; axis < result->ndim; ++axis) size *= result->shape[axis];
  for (int i = 0; i < size; ++i) {0}_element({2}, i);
  return CONSISTENCY_OK;
}}
)",
                      o.op, o.list("{0} {1}"), o.list("{1}"), o.body, o.result,
                      o.list("{0} {1} = {3};", "\n  "), o.result_bits),
          fmt::format(R"({{"backend": "plugin", "dtype": "f32", "file": "{}.so"}})", o.op),
          "Build it with: " + build};
}

/// It starts as a call of PyTorch's own operator, so that it passes for every one.
Starter python_starter(const external::Signature& signature) {
  Names inputs;
  Names entries;
  for (const auto& input : signature.inputs) {
    inputs.push_back(input.name);
    entries.push_back(fmt::format(R"("{0}": {0})", input.name));
  }
  Names attributes = names_of(signature.program->nodes.front().op->attributes);
  std::erase(attributes, "steps");
  if (signature.op == "adam" || signature.op == "sgd") attributes.emplace_back("step");
  if (signature.program->nodes.front().op->depends_on_phase) attributes.emplace_back("training");
  Names all = inputs;
  Names settings;
  for (const std::string& name : attributes) {
    if (contains(all, name)) continue;
    all.push_back(name);
    settings.push_back(fmt::format(R"("{0}": {0})", name));
  }
  return {
      "my_" + signature.op + ".py",
      fmt::format(R"(from consistency_check.adapters import torch as adapter


def {0}({1}):
    """Returns the result, or a dict of results. Gradients come from autograd."""
    # Put your own code in place of this call of PyTorch's operator.
    inputs = {{{2}}}
    given = {{name: x for name, x in inputs.items() if x is not None}}
    return adapter.run("{0}", {{{3}}}, given)
)",
                  signature.op, fmt::join(all, ", "), fmt::join(entries, ", "),
                  fmt::join(settings, ", ")),
      fmt::format(
          R"({{"backend": "python", "dtype": "f32", "framework": "torch", "call": "my_{0}.py:{0}",
     "args": ["{1}"]}})",
          signature.op, fmt::join(all, R"(", ")")),
      "It needs PyTorch in python3, or in the interpreter that $CONSISTENCY_PYTHON names."};
}

}  // namespace

Starter starter_for(const std::string& kind, const Spec& spec) {
  const external::Signature signature = external::signatures_of(spec.program).front();
  if (kind == "python" && spec.program.nodes.front().op->is_quantized)
    throw BadInput(
        "PyTorch has no such operator to start from. docs/quantized.md has an example in Python.");
  if (kind == "python") return python_starter(signature);
  return kind == "source" ? source_starter(Outline(signature)) : plugin_starter(Outline(signature));
}

}  // namespace consistency::app
