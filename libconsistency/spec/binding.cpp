#include "libconsistency/spec/sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "libconsistency/external/signature.hpp"
#include "libconsistency/external/simulator.hpp"
#include "libconsistency/spec/form.hpp"

namespace consistency::spec {
namespace {

Index stated_size(const Binding::Argument& size, const external::Signature& signature,
                  const Binding& binding) {
  const auto [kind, number] = external::meaning_of(size, signature, binding);
  if (kind != external::ArgumentMeaning::Kind::number || !number.is_whole || number.value < 0)
    Json::of_text(size.text, size.place)
        .expected("a size: a whole number, or arithmetic that gives one");
  return static_cast<Index>(number.value);
}

Shape shape_of(const Binding::Workspace& buffer, const external::Signature& signature,
               const Binding& binding) {
  Shape shape;
  for (const Binding::Argument& size : buffer.sizes)
    shape.push_back(stated_size(size, signature, binding));
  if (element_count(shape) > max_elements)
    buffer.sizes.back().place.fail("this buffer has over 2^40 elements.");
  return shape;
}

/// Reads a Binding from the keys of one context, or of a "reference".
class BindingReader {
 public:
  BindingReader(const Json& entry, const std::string& backend, const Program& program,
                const std::filesystem::path& folder)
      : entry_(entry),
        backend_(backend),
        signature_(external::signatures_of(program).front()),
        binding_{folder} {}

  Binding read(const Json& root) {
    read_build();
    read_placement();
    if (const Json* const buffers = entry_.find("buffers")) {
      for (const Json& buffer : buffers->members()) read_buffer(buffer);
    }
    read_functions();
    read_contract();
    if (const Json* const attributes = root.find("attrs")) {
      for (const Json& stated : attributes->members()) {
        if (!stated.is(Json::Kind::null) && signature_.attributes.contains(stated.key))
          binding_.stated_attributes[stated.key] = stated.is(Json::Kind::list);
      }
    }
    return std::move(binding_);
  }

 private:
  /// Calls `each` for the value of `key`, which may be one text or a list.
  template <class Each>
  void for_each_text(std::string_view key, Each each) const {
    const Json* const value = entry_.find(key);
    if (value == nullptr) return;
    if (value->is(Json::Kind::text)) return each(*value);
    for (const Json& item : value->as_list()) each(item);
  }

  std::filesystem::path existing(const Json& path) const {
    std::filesystem::path found = binding_.folder / path.as_text();
    if (std::error_code ignored; !exists(found, ignored))
      path.fail(fmt::format("there is no {}. Paths start from the spec's folder.", found.string()));
    return found.lexically_normal();
  }

  void read_build() {
    if (backend_ == "source" || backend_ == "plugin")
      binding_.file = existing(entry_.require("file", "Name the file that holds the kernel."));
    for_each_text("include", [&](const Json& path) { binding_.include.push_back(existing(path)); });
    for_each_text("flags", [&](const Json& flags) {
      std::istringstream words(flags.as_text());
      for (std::string word; words >> word;) binding_.flags.push_back(word);
    });
    const Json* const defines = entry_.find("defines");
    for (std::size_t i = 0; defines != nullptr && i < defines->members().size(); ++i) {
      const Json& define = defines->items[i];
      if (define.is(Json::Kind::list) || define.is(Json::Kind::object))
        define.expected("a number or a text");
      binding_.defines.push_back(define.key + "=" +
                                 (define.is(Json::Kind::null) ? "1" : define.literal));
    }
  }

  void read_placement() {
    if (const Json* const device = entry_.find("device"))
      binding_.device = device->as_choice(device_names, "device");
    if (const Json* const arch = entry_.find("arch"))
      binding_.arch = arch->as_choice(external::architecture_names(), "architecture");
    for_each_text("waive", [&](const Json& waiver) {
      if (const std::string problem = external::waiver_problem(waiver.as_text()); !problem.empty())
        waiver.fail(problem);
      binding_.waivers.push_back(waiver.literal);
    });
    if (const Json* const framework = entry_.find("framework"))
      binding_.framework = framework->as_choice(framework_names, "framework");
    if (const Json* const python = entry_.find("python")) {
      const bool is_path = python->as_text().find('/') != std::string::npos;
      binding_.interpreter =
          is_path ? (binding_.folder / python->literal).string() : python->literal;
    }
    if (const Json* const isa = entry_.find("isa")) {
      binding_.isa =
          isa->as_choice({"sse41", "avx", "avx2", "avx2_vnni", "avx512_core", "avx512_core_vnni",
                          "avx512_core_bf16", "avx512_core_amx", "all"},
                         "ISA");
    }
    if (const Json* const timeout = entry_.find("timeout")) {
      binding_.timeout = timeout->as_real();
      if (binding_.timeout <= 0) timeout->expected("a number of seconds above 0");
    }
  }

  static Binding::Argument argument_of(const Json& value) {
    if (value.is(Json::Kind::list) || value.is(Json::Kind::object))
      value.expected("a name, a number or arithmetic");
    return {value.is(Json::Kind::null) ? "null" : std::string(trim(value.literal)), value.place};
  }

  void read_buffer(const Json& entry) {
    if (contains(signature_.tensor_names(), entry.key))
      entry.fail(
          "the operator has a tensor of this name, which \"args\" can use as it is. Remove this.");
    const bool is_shape = entry.is(Json::Kind::list);
    if (!is_shape) entry.allow_only({"shape", "dtype", "fill"});
    Binding::Workspace buffer{entry.key, {}, DType::f32, {}};
    for (const Json& size : (is_shape ? entry : entry.require("shape", "Give one.")).as_list())
      buffer.sizes.push_back(argument_of(size));
    buffer.shape = shape_of(buffer, signature_, binding_);
    if (const Json* const dtype = is_shape ? nullptr : entry.find("dtype")) {
      const std::optional<DType> parsed = parse_dtype(dtype->as_text());
      if (!parsed) dtype->expected("a dtype, such as f32, f16, i32 or u8");
      buffer.dtype = *parsed;
    }
    if (const Json* const fill = is_shape ? nullptr : entry.find("fill"))
      buffer.fill =
          is_float(buffer.dtype) ? fill->as_element() : static_cast<double>(fill->as_integer());
    binding_.buffers.push_back(std::move(buffer));
  }

  void check_call(const Json& call) const {
    const std::string& text = call.as_text();
    if (backend_ == "python" && text.find(':') == std::string::npos)
      call.expected(R"("file.py:function" or "module:dotted.name")");
    // The text is pasted into generated C++, so it may hold only the characters of a name.
    const auto is_in_name = [](unsigned char c) {
      return std::isalnum(c) != 0 ||
             std::string_view("_:<>, *-").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (backend_ != "python" && (text.empty() || !std::ranges::all_of(text, is_in_name)))
      call.expected(R"(a function's name, such as "softmax" or "softmax<float, 128>")");
  }

  /// A list is a struct's members.
  void add_argument(const Json& item, std::vector<Binding::Argument>& arguments) const {
    if (backend_ != "source" || !item.is(Json::Kind::list) || item.items.empty())
      return arguments.push_back(argument_of(item));
    const std::size_t first = arguments.size();
    for (const Json& member : item.items) add_argument(member, arguments);
    ++arguments[first].opens;
    ++arguments.back().closes;
  }

  /// One size or a list of them, made up to `count` with ones.
  void add_sizes(const Json& given, std::size_t count,
                 std::vector<Binding::Argument>& launch) const {
    const std::size_t end = launch.size() + count;
    for (const Json& size : given.one_or_each()) {
      if (launch.size() == end)
        size.fail(count == 1 ? "this is one number of bytes." : "a launch has three axes at most.");
      stated_size(launch.emplace_back(argument_of(size)), signature_, binding_);
    }
    launch.resize(end, {"1", given.place});
  }

  std::vector<Binding::Argument> read_launch(const Json& entry) const {
    std::vector<Binding::Argument> launch;
    const Json* const shared = entry.find("shared");
    if (shared == nullptr && entry.find("grid") == nullptr && entry.find("block") == nullptr)
      return launch;
    if (backend_ != "source") entry.fail(R"(only a "source" context launches a kernel itself.)");
    for (const char* const key : {"grid", "block"})
      add_sizes(entry.require(key, R"(A launch has a "grid" and a "block".)"), 3, launch);
    add_sizes(shared != nullptr ? *shared : Json::of_text("0", entry.place), 1, launch);
    return launch;
  }

  Binding::Function read_function(const Json& entry, bool is_setup) const {
    const bool is_short = entry.is(Json::Kind::text);
    if (!is_short && &entry != &entry_)
      entry.allow_only({"call", "args", "grid", "block", "shared"});
    const Json& call = is_short ? entry : entry.require("call", "Name the function.");
    check_call(call);
    Binding::Function function{call.literal};
    const Json* const args = is_short ? nullptr : entry.find("args");
    if (args == nullptr && backend_ == "source" && !is_setup)
      entry.fail(
          R"(this needs "args": what to pass to the function, such as ["output", "data", "data.size"].)");
    if (args != nullptr && backend_ == "plugin")
      args->fail("a plug-in gets every tensor and attribute by name. Remove this.");
    if (!is_short) function.launch = read_launch(entry);
    if (args == nullptr) {
      if (is_setup) function.args.emplace();
      return function;
    }
    std::vector<Binding::Argument>& arguments = function.args.emplace();
    for (const Json& item : args->as_list()) add_argument(item, arguments);
    for (const Binding::Argument& argument : arguments) {
      const auto kind = external::meaning_of(argument, signature_, binding_).kind;
      if (is_setup && kind == external::ArgumentMeaning::Kind::tensor)
        argument.place.fail(
            "setup runs once, before there are tensors. Pass only sizes and numbers.");
    }
    return function;
  }

  void read_functions() {
    const Json* forward = entry_.find("forward");
    if (entry_.find("call") != nullptr || entry_.find("args") != nullptr) {
      if (forward != nullptr) forward->fail(R"("call" is short for this. Keep one of them.)");
      forward = &entry_;
    }
    for (const char* const key : {"grid", "block", "shared"}) {
      if (forward != &entry_ && entry_.find(key) != nullptr)
        entry_.find(key)->fail(R"(this belongs beside the "call" that it launches.)");
    }
    if (forward != nullptr) binding_.forward = read_function(*forward, false);
    if (const Json* const backward = entry_.find("backward"))
      binding_.backward = read_function(*backward, false);
    if (const Json* const setup = entry_.find("setup"))
      binding_.setup = read_function(*setup, true);
    if ((backend_ == "source" || backend_ == "python") && !binding_.forward && !binding_.backward)
      entry_.fail(R"(this needs a "call", or "forward" or "backward".)");
    for (std::size_t i = 0;
         binding_.forward && binding_.forward->args && i < binding_.forward->args->size(); ++i) {
      const Binding::Argument& argument = (*binding_.forward->args)[i];
      if (argument.text.ends_with(".grad"))
        argument.place.fail(R"(only "backward" gets gradients. Move this function there.)");
    }
  }

  std::string tensor_name(const Json& name) const {
    Names known = signature_.tensor_names();
    for (const Binding::Workspace& buffer : binding_.buffers) known.push_back(buffer.name);
    if (!contains(known, name.as_text()))
      name.fail(
          fmt::format("unknown tensor \"{}\". {}", name.literal, suggest(name.literal, known)));
    return name.literal;
  }

  void read_contract() {
    Contract& contract = binding_.contract;
    for_each_text("zeroed",
                  [&](const Json& name) { contract.zeroed.push_back(tensor_name(name)); });
    for_each_text("may_overwrite",
                  [&](const Json& name) { contract.may_overwrite.push_back(tensor_name(name)); });
    if (const Json* const in_place = entry_.find("in_place")) {
      Names written = names_of(signature_.results);
      for (const auto& gradient : signature_.gradients) written.push_back(gradient.name);
      in_place->allow_only(written, "result");
      for (const Json& pair : in_place->members()) contract.in_place[pair.key] = tensor_name(pair);
    }
  }

  const Json& entry_;
  const std::string& backend_;
  external::Signature signature_;
  Binding binding_;
};

}  // namespace

Binding read_binding(const Json& entry, const std::string& backend, const Json& root,
                     const Program& program, const std::filesystem::path& folder) {
  return BindingReader(entry, backend, program, folder).read(root);
}

std::shared_ptr<const Binding> refit(const Binding& binding, const Program& program) {
  const external::Signature signature = external::signatures_of(program).front();
  const auto fitted = std::make_shared<Binding>(binding);
  for (Binding::Workspace& buffer : fitted->buffers)
    buffer.shape = shape_of(buffer, signature, *fitted);
  for (const auto& function : {binding.setup, binding.forward, binding.backward}) {
    if (!function || !function->args) continue;
    for (const Binding::Argument& argument : function.value().args.value())
      external::meaning_of(argument, signature, *fitted);
    for (const Binding::Argument& size : function.value().launch)
      stated_size(size, signature, *fitted);
  }
  return fitted;
}

}  // namespace consistency::spec
