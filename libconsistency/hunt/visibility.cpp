#include "libconsistency/hunt/visibility.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/external/signature.hpp"

namespace consistency::hunt {
namespace {

bool takes_only_arguments(const Context& context) { return context.backend == "source"; }

std::vector<Binding::Argument> arguments_of(const Binding& binding) {
  std::vector<Binding::Argument> all;
  for (const auto& function : {binding.forward, binding.backward}) {
    if (!function || !function->args) continue;
    all.insert(all.end(), function->args->begin(), function->args->end());
    all.insert(all.end(), function->launch.begin(), function->launch.end());
  }
  return all;
}

std::vector<double> numbers_passed(const Program& program, const Binding& binding) {
  const external::Signature signature = external::signatures_of(program).front();
  std::vector<double> numbers;
  for (const Binding::Argument& argument : arguments_of(binding))
    numbers.push_back(external::meaning_of(argument, signature, binding).number.value);
  return numbers;
}

bool has_size_written(const Binding& binding, Index size) {
  const std::string number = std::to_string(size);
  Names texts = binding.defines;
  for (const auto& function : {binding.forward, binding.backward}) {
    if (function && function->args &&
        std::ranges::count(*function->args, number, &Binding::Argument::text) > 0)
      return true;
    if (function) texts.push_back(function->call);
  }
  for (const Binding::Workspace& buffer : binding.buffers) {
    if (std::ranges::count(buffer.sizes, number, &Binding::Argument::text) > 0) return true;
  }
  return std::ranges::any_of(texts, [&](std::string text) {
    std::ranges::replace(text, '.', ' ');  // 128.0f counts too.
    return has_word(text, number);
  });
}

/// Whether the function is given each stride that the layout changes.
bool has_strides(const std::optional<Binding::Function>& function, const TensorInfo& tensor,
                 Layout layout) {
  const Shape usual = placement_of(tensor.shape, Layout::contiguous).strides;
  const Shape strides = placement_of(tensor.shape, layout).strides;
  for (Index axis = 0, rank = std::ssize(usual); axis < rank; ++axis) {
    const auto is_given = [&](const Binding::Argument& argument) {
      return std::ranges::any_of(std::array{axis, axis - rank}, [&](Index written) {
        return argument.text.find(fmt::format("{}.stride[{}]", tensor.name, written)) !=
               std::string::npos;
      });
    };
    if (strides[axis] != usual[axis] &&
        std::ranges::none_of(function.value().args.value(), is_given))
      return false;
  }
  return true;
}

}  // namespace

bool is_told_of_change(const Spec& before, const Spec& after) {
  for (std::size_t c = 0; c < before.contexts.size(); ++c) {
    if (takes_only_arguments(before.contexts[c]) &&
        numbers_passed(before.program, *before.contexts[c].binding) ==
            numbers_passed(after.program, *after.contexts[c].binding))
      return false;
  }
  return true;
}

bool is_written_in(const Spec& spec, Index size) {
  return size > 1 && std::ranges::any_of(spec.contexts, [&](const Context& context) {
           return context.binding && has_size_written(*context.binding, size);
         });
}

bool can_be_laid_out(const Spec& spec, const TensorInfo& tensor, Layout layout) {
  bool is_seen = false;
  for (const Context& context : spec.contexts) {
    if (!context.binding) continue;
    const Binding& binding = *context.binding;
    const auto is_host = [&](const auto& pair) { return pair.second == tensor.name; };
    const bool is_result = std::ranges::any_of(spec.program.outputs, [&](TensorId id) {
      return spec.program.tensors[id].name == tensor.name;
    });
    if (is_result || std::ranges::any_of(binding.contract.in_place, is_host) ||
        (layout == Layout::broadcast && contains(binding.contract.may_overwrite, tensor.name)))
      return false;
    is_seen |= !takes_only_arguments(context);
    for (const auto& function : {binding.forward, binding.backward}) {
      is_seen |= layout == Layout::misaligned && external::mentions(function, tensor.name);
      if (!takes_only_arguments(context) || !external::mentions(function, tensor.name + ".stride["))
        continue;
      if (!has_strides(function, tensor, layout)) return false;
      is_seen = true;
    }
  }
  return is_seen;
}

}  // namespace consistency::hunt
