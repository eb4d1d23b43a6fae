#include "cuda/source/compile.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "libconsistency/external/signature.hpp"

namespace consistency::cuda::source {
namespace {

using external::ArgumentMeaning;

/// A C++ string literal. Special bytes are escaped, so a name from a spec cannot inject code.
std::string literal_of(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char c : text)
    literal += std::isalnum(c) != 0 || c == '.' || c == '_' ? std::string(1, static_cast<char>(c))
                                                            : fmt::format("\\{:03o}", c);
  return literal + "\"";
}

class GlueWriter {
 public:
  GlueWriter(const Program& program, const Context& context)
      : binding_(*context.binding),
        signature_(external::signatures_of(program).front()),
        dtypes_(storage_dtypes(program, context.precision)),
        real_(context.precision.accumulate == DType::f64 ? "double" : "float") {}

  std::string function(const std::string& name,
                       const std::optional<Binding::Function>& function) const {
    if (!function) return "";
    const std::vector<Binding::Argument>& args =
        function->args.value();  // A source must have them.
    Names arguments{"typed", "loose"};
    for (const Binding::Argument& argument : args) {
      std::string& text = arguments.emplace_back();
      for (int depth = 0; depth < argument.opens; ++depth) text += "glue::members(";
      text += expression(argument) + std::string(argument.closes, ')');
    }
    const Place place = args.empty() ? Place() : args.front().place;
    const auto [typed, loose] = callers(*function);
    return fmt::format(
        R"(CONSISTENCY_ENTRY int consistency_{0}(const ConsistencyCall* consistency_call) {{
  namespace glue = ::consistency::glue;
#line {2} {3}
  const auto typed = {4}; const auto loose = {5};
  return glue::invoke(consistency_call, {1});
}}
)",
        name, fmt::join(arguments, ", "), std::max(place.line, 1),
        literal_of(place.file ? *place.file : "spec"), typed, loose);
  }

 private:
  /// Two lambdas that call the function: one that says whether its arguments fit, and one that lets
  /// the compiler say why they do not.
  std::pair<std::string, std::string> callers(const Binding::Function& function) const {
    if (function.launch.empty())
      return {fmt::format("[](auto... a) -> decltype({0}(a...)) {{ return {0}(a...); }}",
                          function.call),
              fmt::format("[](auto... a) {{ return {}(a...); }}", function.call)};
    Names sizes;
    for (const Binding::Argument& size : function.launch) sizes.push_back(expression(size));
    return {fmt::format("glue::launcher({}, consistency_call, {{{}}}, [](auto kernel, dim3 grid, "
                        "dim3 block, long bytes, cudaStream_t stream, auto... a) {{ "
                        "kernel<<<grid, block, bytes, stream>>>(a...); }})",
                        function.call, fmt::join(sizes, ", ")),
            "typed"};
  }

  std::string expression(const Binding::Argument& argument) const {
    const auto read = [&](const std::string& function) {
      return fmt::format("glue::{}(consistency_call, {})", function, literal_of(argument.text));
    };
    const ArgumentMeaning meaning = external::meaning_of(argument, signature_, binding_);
    switch (meaning.kind) {
      case ArgumentMeaning::Kind::tensor:
        return read(fmt::format("tensor<glue::{}>", type_of(argument.text)));
      case ArgumentMeaning::Kind::null: return "nullptr";
      case ArgumentMeaning::Kind::stream: return "glue::stream(consistency_call)";
      case ArgumentMeaning::Kind::number:
        return read("number<" + number_type(meaning.number) + ">");
      default: break;
    }
    const AttributeValue& value = signature_.attributes.at(argument.text);
    if (std::holds_alternative<std::string>(value)) return read("text");
    if (std::holds_alternative<bool>(value)) return read("number<bool>");
    if (const auto* const real = std::get_if<double>(&value))
      return read("number<" + number_type({*real, false}) + ">");
    const auto* const pair = std::get_if<Pair>(&value);
    const auto* const list = std::get_if<Shape>(&value);
    if (std::holds_alternative<Index>(value) || (pair != nullptr && pair->h == pair->w) ||
        (list != nullptr && list->size() == 1))
      return read("number<int>");
    argument.place.fail(
        std::holds_alternative<std::monostate>(value)
            ? fmt::format(R"({} is not set. Give it in "attrs".)", argument.text)
            : fmt::format("{0} has several values. Pass {0}[0] and {0}[1].", argument.text));
  }

  std::string number_type(const Quantity& number) const {
    if (!number.is_whole) return real_;
    return std::abs(number.value) <= std::numeric_limits<int>::max() ? "int" : "long";
  }

  std::string type_of(const std::string& tensor) const {
    const auto buffer = std::ranges::find(binding_.buffers, tensor, &Binding::Workspace::name);
    if (buffer != binding_.buffers.end())
      return fmt::format("Workspace<glue::{}>", element_of(buffer->dtype));
    return element_of(dtypes_[signature_.tensor_like(tensor)]);
  }

  static std::string element_of(DType dtype) { return std::string(info_of(dtype).glue_name); }

  const Binding& binding_;
  external::Signature signature_;
  std::vector<DType> dtypes_;
  std::string real_;
};

}  // namespace

std::filesystem::path included_path(const Binding& binding) {
  // The folder is canonical, so that specs in different folders can share a build.
  return weakly_canonical(absolute(binding.file).parent_path()) / binding.file.filename();
}

std::string glue_for(const Program& program, const Context& context, bool is_cuda) {
  const Binding& binding = *context.binding;
  const std::string file = included_path(binding);
  if (file.find_first_of("\"\n") != std::string::npos)
    throw CannotTest("a compiler cannot include a file whose path has a quote or a line break");
  const GlueWriter writer(program, context);
  return fmt::format(
      "#include \"{}\"\n#define CONSISTENCY_GLUE_CUDA {:d}\n#include "
      "<consistency/glue.hpp>\n{}{}{}",
      file, is_cuda, writer.function("setup", binding.setup),
      writer.function("forward", binding.forward), writer.function("backward", binding.backward));
}

}  // namespace consistency::cuda::source
