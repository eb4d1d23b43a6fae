#include "cuda/ptx/image.hpp"

#include <boost/core/demangle.hpp>
#include <cstring>

#include "cuda/ptx/linker.hpp"

namespace consistency::cuda::ptx {

Image::Image(std::string text, Machine& machine)
    : text_(std::move(text)), syntax_(parse_module(text_)), machine_(machine) {
  for (const auto& [name, function] : syntax_.functions)
    function_addresses_.emplace(name, window::functions + 16 * (function_addresses_.size() + 1));
  for (const auto& [name, variable] : syntax_.variables) {
    if (variable.is_extern ||
        (variable.space != Space::global && variable.space != Space::constant))
      continue;
    const auto space =
        variable.is_managed ? sim::Region::Space::managed : sim::Region::Space::global;
    sim::Region* const region =
        machine.memory.allocate({plain_name(name), space, 1}, variable.bytes);
    if (region == nullptr) throw CannotTest("the simulator has no room for " + plain_name(name));
    variables_[name] = region;
  }
  for (const auto& [name, region] : variables_) initialise(syntax_.variables.at(name));
}

Image::~Image() {
  for (const auto& [name, region] : variables_) machine_.memory.release(*region);
}

void Image::initialise(const Variable& variable) {
  std::byte* next = variables_.at(variable.name)->start;
  std::memset(next, 0, variable.bytes);
  for (const Operand& value : variable.values) {
    const Bits bits = value.kind == Operand::Kind::name
                          ? address_of(value.name).value_or(0) + value.value
                          : bits_of(value, variable.type != nullptr ? *variable.type : b64);
    std::memcpy(next, &bits, variable.element_bytes);
    next += variable.element_bytes;
  }
}

Kernel* Image::kernel(std::string_view name) {
  const auto found = syntax_.functions.find(name);
  if (found == syntax_.functions.end() || !found->second.is_kernel || !found->second.is_defined)
    return nullptr;
  std::unique_ptr<Kernel>& linked = kernels_[found->first];
  if (!linked) linked = link(*this, found->second, machine_.architecture);
  return linked.get();
}

sim::Region* Image::variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : found->second;
}

std::optional<Bits> Image::address_of(std::string_view name) const {
  if (const sim::Region* const region = variable(name)) return region->address;
  const auto found = function_addresses_.find(name);
  return found == function_addresses_.end() ? std::nullopt : std::optional(found->second);
}

std::string plain_name(std::string_view mangled) {
  // A short name such as "s" would be read as that of a type.
  if (!mangled.starts_with("_Z")) return std::string(mangled);
  std::string name = boost::core::demangle(std::string(mangled).c_str());
  // From the end: without the parameters, and then without the scopes and the return type.
  std::size_t end = name.size(), start = end;
  for (int depth = 0; start > 0; --start) {
    const char c = name[start - 1];
    depth += c == ')' || c == '>' ? 1 : c == '(' || c == '<' ? -1 : 0;
    if (depth == 0 && c == '(') end = start - 1;
    if (depth == 0 && (c == ':' || c == ' ')) break;
  }
  name = name.substr(start, end - start);
  return name.size() <= 60 ? name : name.substr(0, name.find('<')) + "<...>";
}

Bits bits_of(const Operand& number, const Type& type) {
  if (number.kind == Operand::Kind::real && type.width() == 32)
    return std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(number.value)));
  if (number.kind == Operand::Kind::single && type.kind == Type::Kind::f64)
    return std::bit_cast<Bits>(
        double{std::bit_cast<float>(static_cast<std::uint32_t>(number.value))});
  return type.kind == Type::Kind::predicate ? Bits{number.value != 0} : number.value;
}

}  // namespace consistency::cuda::ptx
