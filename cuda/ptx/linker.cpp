#include "cuda/ptx/linker.hpp"

#include <fmt/format.h>

#include <charconv>

#include "cuda/ptx/instruction.hpp"

namespace consistency::cuda::ptx {
namespace {

std::size_t aligned(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// The innermost line that is the user's own, or else the outermost.
Origin origin_of(const Location* location, const Module& module) {
  Origin origin;
  for (; location != nullptr; location = location->inlined_at) {
    const auto file = module.files.find(location->file);
    if (file == module.files.end()) continue;
    const std::string& path = file->second;
    origin.site = {path.c_str(), location->line};
    for (const char* const library : {"/cub/", "/thrust/", "/cutlass/", "/cute/"})
      origin.reads_whole_tiles |=
          path.find(library) != std::string::npos && checks::is_library_path(path);
    if (!checks::is_library_path(path)) break;
  }
  return origin;
}

}  // namespace

Linker::Linker(const Image& image, Kernel& kernel, const Architecture& architecture)
    : image_(image), kernel_(kernel), architecture_(architecture) {}

void Linker::gather(const Operand& operand, int depth) {
  if (operand.kind == Operand::Kind::name && !operand.name.starts_with('%'))
    gather(operand.name, depth);
  for (const Operand& part : operand.parts) gather(part, depth);
}

/// Finds the functions that a name leads to, through calls and tables, and lists callees first.
void Linker::gather(std::string_view name, int depth) {
  if (depth > Module::max_nesting) throw BadInput("its calls are nested too deeply");
  if (!seen_.insert(name).second) return;
  const Module& module = image_.syntax();
  if (const auto variable = module.variables.find(name); variable != module.variables.end()) {
    for (const Operand& value : variable->second.values) gather(value, depth + 1);
  }
  const auto function = module.functions.find(name);
  if (function == module.functions.end() || !function->second.is_defined ||
      (function->second.is_kernel && depth > 0))
    return;
  for (const Statement& statement : function->second.body) {
    for (const Operand& operand : statement.operands) gather(operand, depth + 1);
  }
  functions_.push_back(&function->second);
}

void Linker::link_all(const Function& entry) {
  gather(entry.name, 0);
  for (const Function* function : functions_) link_function(*function);
  kernel_.main = routine_;
  constexpr std::size_t for_recursion = 8 << 10;
  if (functions_.size() > 1) kernel_.stack_bytes += for_recursion;
  if (kernel_.stack_bytes > max_stack_bytes)
    throw BadInput("a thread's variables take over 512 KiB");
}

void Linker::link_function(const Function& function) {
  routine_ = &kernel_.routines[image_.address_of(function.name).value()];
  routine_->entry = kernel_.code.size();
  next_register_ = std::max(kernel_.registers, 1);
  next_byte_ = 0;
  routine_->frame = new_registers(1);
  scopes_.assign(1, {});
  for (const Variable& result : function.results) routine_->results.push_back(in_frame(result));
  for (const Variable& parameter : function.parameters) {
    if (!function.is_kernel) {
      routine_->parameters.push_back(in_frame(parameter));
      continue;
    }
    const std::size_t offset = aligned(kernel_.parameter_bytes, parameter.alignment);
    kernel_.parameters.push_back({offset, parameter.bytes});
    kernel_.parameter_bytes = offset + parameter.bytes;
    if (kernel_.parameter_bytes > max_parameter_bytes)
      throw BadInput("its parameters take over 32 KiB");
    scopes_.back().symbols[parameter.name] = {constant(window::parameters + offset), 0,
                                              Space::param};
  }

  for (const Statement& statement : function.body) {
    switch (statement.kind) {
      case Statement::Kind::open_scope:
        open_scope(&statement + 1, std::to_address(function.body.end()));
        break;
      case Statement::Kind::close_scope: close_scope(); break;
      case Statement::Kind::variable: declare(*statement.variable); break;
      case Statement::Kind::label:
        kernel_.labels[label(statement.name).value()] = kernel_.code.size();
        break;
      case Statement::Kind::targets: break;
      case Statement::Kind::instruction: add_instruction(statement); break;
    }
  }
  static const Statement last{Statement::Kind::instruction, "ret"};
  add_instruction(last);
  routine_->end_of_registers = Register{kernel_.registers};
  routine_->frame_bytes = aligned(routine_->frame_bytes, 64);
  kernel_.stack_bytes += routine_->frame_bytes;
}

/// Labels are known from the start of their scope, since a branch may go forward.
void Linker::open_scope(const Statement* rest, const Statement* end) {
  Scope& scope =
      scopes_.emplace_back(Scope{.first_register = next_register_, .first_byte = next_byte_});
  for (int depth = 0; rest != end && depth >= 0; ++rest) {
    depth += rest->kind == Statement::Kind::open_scope    ? 1
             : rest->kind == Statement::Kind::close_scope ? -1
                                                          : 0;
    if (depth == 0 && rest->kind == Statement::Kind::targets) scope.targets[rest->name] = rest;
    if (depth != 0 || rest->kind != Statement::Kind::label) continue;
    scope.labels.try_emplace(rest->name, kernel_.labels.size());
    kernel_.labels.push_back(routine_->entry);
  }
}

void Linker::close_scope() {
  next_register_ = scopes_.back().first_register;
  next_byte_ = scopes_.back().first_byte;
  scopes_.pop_back();
}

Parameter Linker::in_frame(const Variable& variable) {
  const std::size_t offset = aligned(next_byte_, variable.alignment);
  next_byte_ = offset + variable.bytes;
  if (next_byte_ > max_stack_bytes) throw BadInput("a thread's variables take over 512 KiB");
  routine_->frame_bytes = std::max(routine_->frame_bytes, next_byte_);
  // Compilers pass nothing in registers, so such a parameter stays unknown.
  if (variable.space != Space::reg)
    scopes_.back().symbols[variable.name] = {routine_->frame, offset, variable.space,
                                             variable.bytes};
  return {offset, variable.bytes};
}

void Linker::declare(const Variable& variable) {
  Scope& scope = scopes_.back();
  if (variable.space == Space::shared) {
    scope.symbols[variable.name] = shared_symbol(variable);
  } else if (variable.space == Space::local || variable.space == Space::param) {
    in_frame(variable);
  } else if (variable.space == Space::reg && variable.type != nullptr) {
    const Symbol first{.base = new_registers(std::max<std::size_t>(variable.registers, 1)),
                       .is_predicate = variable.type->kind == Type::Kind::predicate};
    if (variable.registers > 0) scope.ranges[variable.name] = {first, variable.registers};
    if (variable.registers == 0) scope.symbols[variable.name] = first;
  }
}

Register Linker::new_registers(std::size_t count) {
  if (count > static_cast<std::size_t>(max_registers - next_register_))
    throw BadInput(fmt::format("it has over {} registers", max_registers));
  const Register first{next_register_};
  next_register_ += static_cast<int>(count);
  kernel_.registers = std::max(kernel_.registers, next_register_);
  return first;
}

Register Linker::constant(Bits value) {
  const auto [found, is_new] =
      constants_.try_emplace(value, Register{-1 - static_cast<int>(kernel_.constants.size())});
  if (is_new) kernel_.constants.push_back({value});
  return found->second;
}

Symbol Linker::shared_symbol(const Variable& variable) {
  const bool is_dynamic = variable.is_extern || variable.bytes == 0;
  if (is_dynamic) {
    kernel_.shared.front().name = plain_name(variable.name);
  } else {
    kernel_.shared.push_back({plain_name(variable.name), variable.bytes});
    kernel_.static_shared_bytes =
        aligned(kernel_.static_shared_bytes, variable.alignment) + variable.bytes;
  }
  if (kernel_.shared.size() > 2000) throw BadInput("it has over 2,000 shared variables");
  const Bits place = is_dynamic ? 1 : kernel_.shared.size();
  return {constant(place * window::shared_spacing + window::shared_spacing / 2), 0, Space::shared};
}

std::optional<Symbol> Linker::find_outside(std::string_view name) {
  if (const auto special = special_register(name)) {
    kernel_.constants.push_back({0, special});
    return Symbol{Register{-static_cast<int>(kernel_.constants.size())}};
  }
  if (const std::optional<Bits> address = image_.address_of(name))
    return Symbol{constant(*address), 0, Space::global};
  const auto variable = image_.syntax().variables.find(name);
  if (variable == image_.syntax().variables.end() || variable->second.space != Space::shared)
    return {};
  return shared_symbol(variable->second);
}

std::optional<Symbol> Linker::find(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::size_t number = SIZE_MAX;
  std::from_chars(stem.end(), name.end(), number);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->symbols.find(name); found != scope->symbols.end())
      return found->second;
    if (const auto range = scope->ranges.find(stem);
        range != scope->ranges.end() && number < range->second.second) {
      Symbol numbered = range->second.first;
      numbered.base = Register{static_cast<int>(numbered.base) + static_cast<int>(number)};
      return numbered;
    }
  }
  if (const auto known = outside_.find(name); known != outside_.end()) return known->second;
  const std::optional<Symbol> symbol = find_outside(name);
  if (symbol) outside_[name] = *symbol;
  return symbol;
}

std::optional<std::size_t> Linker::label(std::string_view name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->labels.find(name); found != scope->labels.end())
      return found->second;
  }
  return {};
}

const Statement* Linker::targets(std::string_view name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->targets.find(name); found != scope->targets.end())
      return found->second;
  }
  return nullptr;
}

void Linker::add_instruction(const Statement& statement) {
  const int first_temporary = next_register_;
  Instruction(statement, *this, origin_of(statement.location, image_.syntax())).decode();
  next_register_ = first_temporary;
}

std::unique_ptr<Kernel> link(const Image& image, const Function& entry,
                             const Architecture& architecture) {
  auto kernel = std::make_unique<Kernel>();
  kernel->name = plain_name(entry.name);
  kernel->syntax = &entry;
  Linker(image, *kernel, architecture).link_all(entry);
  return kernel;
}

}  // namespace consistency::cuda::ptx
