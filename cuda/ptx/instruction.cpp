#include "cuda/ptx/instruction.hpp"

#include <fmt/format.h>

namespace consistency::cuda::ptx {
namespace {

/// Thrown while decoding a form that the engine does not have.
struct Lacking {
  std::string_view name = {};  ///< What it does not know, if that is an operand.
};

Decoder decoder_for(const Statement& statement) {
  static const Decoders real = real_instructions();
  static const Decoders others = [] {
    Decoders all;
    for (const auto family :
         {integer_instructions, bit_instructions, comparison_instructions, conversion_instructions,
          memory_instructions, atomic_instructions, control_instructions, warp_instructions,
          barrier_instructions, matrix_instructions})
      all.merge(family());
    return all;
  }();
  const bool is_real = std::ranges::any_of(statement.modifiers, [](std::string_view modifier) {
    return find_type(modifier) != nullptr && find_type(modifier)->is_real();
  });
  if (is_real && real.contains(statement.name)) return real.at(statement.name);
  const auto found = others.find(statement.name);
  if (found == others.end()) throw Lacking{};
  return found->second;
}

}  // namespace

void Instruction::lacks() { throw Lacking{}; }

void Instruction::decode() {
  std::vector<Step>& code = linker.kernel().code;
  const std::size_t first = code.size();
  try {
    if (statement_.guard) guard_ = symbol(*statement_.guard).base;
    require(statement_.is_readable);
    decoder_for(statement_)(*this);
    require(modifiers_.empty());
  } catch (const Lacking& lacking) {
    code.resize(first);
    std::string text = "the instruction " + std::string(statement_.name);
    for (const std::string_view modifier : statement_.modifiers)
      text += fmt::format(".{}", modifier);
    if (!lacking.name.empty()) text += fmt::format(" with {}", plain_name(lacking.name));
    then([text](Warp& warp) { warp.refuse(text); });
  }
}

void Instruction::then(Action action) {
  linker.kernel().code.push_back({std::move(action), guard_,
                                  statement_.guard && statement_.guard->is_negated, origin.site,
                                  &statement_});
}

bool Instruction::take(std::string_view modifier) { return !take_any({modifier}).empty(); }

std::string_view Instruction::take_any(std::initializer_list<std::string_view> modifiers) {
  const auto found = std::ranges::find_first_of(modifiers_, modifiers);
  if (found == modifiers_.end()) return {};
  const std::string_view taken = *found;
  modifiers_.erase(found);
  return taken;
}

std::string_view Instruction::take_starting(std::string_view start) {
  std::string_view taken;
  std::erase_if(modifiers_, [&](std::string_view modifier) {
    if (modifier.starts_with(start)) taken = modifier;
    return modifier.starts_with(start);
  });
  return taken;
}

bool Instruction::has_type() const { return std::ranges::any_of(modifiers_, find_type); }

const Type& Instruction::type() {
  const auto found = std::ranges::find_if(modifiers_, find_type);
  require(found != modifiers_.end());
  const Type& type = *find_type(*found);
  modifiers_.erase(found);
  return type;
}

Space Instruction::space() {
  const std::string_view name = take_any({"global", "const", "shared", "shared::cta", "local",
                                          "param", "param::entry", "param::func"});
  if (name.empty()) return Space::generic;
  if (name.starts_with("shared")) return Space::shared;
  if (name.starts_with("param")) return Space::param;
  return name == "local" ? Space::local : name == "const" ? Space::constant : Space::global;
}

unsigned Instruction::vector_size() {
  const std::string_view size = take_any({"v2", "v4", "v8"});
  return size.empty() ? 1 : size[1] - '0';
}

const Operand& Instruction::operand(std::size_t index) const {
  require(index < operand_count());
  return statement_.operands[index];
}

std::span<const Operand> Instruction::parts(std::size_t index) const {
  const Operand& whole = operand(index);
  if (whole.kind == Operand::Kind::list) return whole.parts;
  return {&whole, 1};
}

Symbol Instruction::symbol(const Operand& operand) const {
  require(operand.kind == Operand::Kind::name);
  const std::optional<Symbol> found = linker.find(operand.name);
  if (!found) throw Lacking{operand.name};
  return *found;
}

Source Instruction::source(const Operand& operand, const Type& type) {
  const Bits mask = low_bits(type.width());
  const Bits sign = type.is_signed() && type.count == 1 ? Bits{1} << (type.bits - 1) : 0;
  if (operand.kind == Operand::Kind::list && operand.parts.size() == 1)
    return source(operand.parts.front(), type);
  require(operand.kind != Operand::Kind::list && operand.kind != Operand::Kind::address);
  if (operand.kind != Operand::Kind::name)
    return {linker.constant(bits_of(operand, type)), mask, sign};

  const Symbol named = symbol(operand);
  const Bits offset = named.offset + operand.value, flip = operand.is_negated ? 1 : 0;
  if (offset == 0 && flip == 0) return {named.base, mask, sign};
  const Register adjusted = linker.temporary();
  compute(
      adjusted, [=](Bits value) { return (value + offset) ^ flip; },
      Source{named.base, ~Bits{0}, 0});
  return {adjusted, mask, sign};
}

Register Instruction::result(const Operand& operand) {
  if (operand.kind == Operand::Kind::list && operand.parts.size() == 1)
    return result(operand.parts.front());
  if (operand.name == "_") return linker.temporary();
  const Symbol named = symbol(operand);
  require(named.space == Space::reg && static_cast<int>(named.base) >= 0);
  return named.base;
}

std::vector<Register> Instruction::sources(std::size_t index, const Type& type) {
  std::vector<Register> places;
  for (const Operand& part : parts(index)) places.push_back(source(part, type).place);
  return places;
}

std::vector<Register> Instruction::results(std::size_t index) {
  std::vector<Register> places;
  for (const Operand& part : parts(index)) places.push_back(result(part));
  return places;
}

Address Instruction::address(std::size_t index, Space space) {
  const Operand& whole = operand(index);
  require(whole.kind == Operand::Kind::address && whole.parts.size() == 1);
  const Operand& inner = whole.parts.front();
  const Symbol named =
      inner.kind == Operand::Kind::integer ? Symbol{linker.constant(0)} : symbol(inner);
  Address made{named.base, named.offset + inner.value, ~Bits{0}, 0};
  if (space == Space::shared || space == Space::local || named.space == Space::shared) {
    made.mask = low_bits(32);
    made.window = space == Space::local ? window::local : window::shared;
  }
  return made;
}

bool Instruction::is_result_compared() const {
  std::set<std::string_view> derived;
  for (const Operand& part : parts(0)) derived.insert(part.name);
  // A body ends with the close of its scope, so this stays within it.
  int depth = 0;
  for (const Statement* next = &statement_ + 1; next->name != "bra" && next->name != "st"; ++next) {
    depth += next->kind == Statement::Kind::open_scope    ? 1
             : next->kind == Statement::Kind::close_scope ? -1
                                                          : 0;
    if (depth < 0 || next - &statement_ > 32) break;
    const auto is_derived = [&](const Operand& one) { return derived.contains(one.name); };
    if (next->operands.size() < 2 ||
        std::none_of(next->operands.begin() + 1, next->operands.end(), is_derived))
      continue;
    if (next->name == "setp") return true;
    derived.insert(next->operands.front().name);
  }
  return false;
}

bool Instruction::is_predicate(const Operand& operand) const {
  return operand.kind == Operand::Kind::name && symbol(operand).is_predicate;
}

Bits Instruction::immediate(std::size_t index) const {
  require(operand(index).kind == Operand::Kind::integer);
  return operand(index).value;
}

}  // namespace consistency::cuda::ptx
