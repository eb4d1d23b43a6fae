#include <bit>
#include <charconv>

#include "cuda/ptx/lexer.hpp"
#include "cuda/ptx/syntax.hpp"
#include "libconsistency/core/error.hpp"

namespace consistency::cuda::ptx {
namespace {

std::optional<Space> space_of(std::string_view directive) {
  static const std::map<std::string_view, Space> spaces{
      {".reg", Space::reg},       {".param", Space::param},   {".local", Space::local},
      {".shared", Space::shared}, {".global", Space::global}, {".const", Space::constant}};
  const auto found = spaces.find(directive);
  return found == spaces.end() ? std::nullopt : std::optional(found->second);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) {}

  Module parse() {
    while (!lexer_.peek().empty()) top_level();
    return std::move(module_);
  }

 private:
  void top_level() {
    const bool is_extern = lexer_.take(".extern");
    if (lexer_.take(".visible") || lexer_.take(".weak") || lexer_.take(".common")) return;
    if (const std::optional<Space> space = space_of(lexer_.peek())) {
      for (Variable& declared : declaration(*space)) {
        declared.is_extern = is_extern;
        module_.variables.insert_or_assign(declared.name, std::move(declared));
      }
    } else if (lexer_.peek() == ".entry" || lexer_.peek() == ".func") {
      function();
    } else if (lexer_.take(".file")) {
      const int number = small_number();
      const std::string_view quoted = lexer_.next();
      module_.files[number] = quoted.substr(1, quoted.size() - 2);
      skip_line();
    } else if (lexer_.take(".target")) {
      const std::string_view name = lexer_.word();
      std::from_chars(name.begin() + (name.find('_') + 1), name.end(), module_.target);
      skip_line();
    } else if (lexer_.take(".section")) {
      while (!lexer_.take("}")) lexer_.next();
    } else if (lexer_.is_at_dotted()) {
      lexer_.next();
      skip_line();
    } else {
      lexer_.fail("expected a directive");
    }
  }

  void skip_line() {
    while (lexer_.continues_line()) lexer_.next();
  }
  void skip_statement() {
    while (!lexer_.take(";")) lexer_.next();
  }

  Operand number() {
    if (!lexer_.is_at_number()) lexer_.fail("expected a number");
    std::string_view digits = lexer_.peek();
    const char prefix = digits.size() > 2 && digits[0] == '0' ? digits[1] | 0x20 : ' ';
    Operand operand;
    int base = digits[0] == '0' ? 8 : 10;
    if (prefix == 'x' || prefix == 'f' || prefix == 'd' || prefix == 'b') {
      base = prefix == 'b' ? 2 : 16;
      digits.remove_prefix(2);
      if (prefix == 'f') operand.kind = Operand::Kind::single;
      if (prefix == 'd') operand.kind = Operand::Kind::real;
    } else if (digits.find_first_of(".eE") != std::string_view::npos) {
      return {Operand::Kind::real,
              {},
              std::bit_cast<Bits>(std::strtod(std::string(lexer_.next()).c_str(), nullptr))};
    }
    if (digits.ends_with('U')) digits.remove_suffix(1);
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), operand.value, base);
    if (error != std::errc() || end != digits.end()) lexer_.fail("this is no number of 64 bits");
    lexer_.next();
    return operand;
  }

  std::size_t number_up_to(std::size_t most) {
    const Bits value = number().value;
    if (value > most) lexer_.fail("the number before is over " + std::to_string(most));
    return value;
  }
  int small_number() { return static_cast<int>(number_up_to(1 << 30)); }

  Operand list_until(std::string_view end, Operand::Kind kind, int depth) {
    Operand list{kind};
    while (!lexer_.take(end)) {
      if (!list.parts.empty()) lexer_.expect(",");
      list.parts.push_back(operand(depth + 1));
    }
    return list;
  }

  Operand term(int depth) {
    if (depth > Module::max_nesting) lexer_.fail("this is nested too deeply");
    if (lexer_.take("[")) return list_until("]", Operand::Kind::address, depth);
    if (lexer_.take("{")) return list_until("}", Operand::Kind::list, depth);
    if (lexer_.take("(")) return list_until(")", Operand::Kind::list, depth);
    if (lexer_.take("-")) return negative(term(depth + 1));
    if (lexer_.take("!")) {
      Operand negated = term(depth + 1);
      negated.is_negated = true;
      return negated;
    }
    if (lexer_.is_at_number()) return number();
    std::string_view name = lexer_.word();
    if (name == "WARP_SZ") return {Operand::Kind::integer, {}, 32};
    if (name == "generic" && lexer_.take("(")) {
      name = lexer_.word();
      lexer_.expect(")");
    }
    while (lexer_.is_at_dotted()) name = {name.begin(), lexer_.next().end()};
    return {Operand::Kind::name, name};
  }

  Operand negative(Operand operand) const {
    switch (operand.kind) {
      case Operand::Kind::integer: operand.value = 0 - operand.value; break;
      case Operand::Kind::single: operand.value ^= Bits{1} << 31; break;
      case Operand::Kind::real: operand.value ^= Bits{1} << 63; break;
      default: lexer_.fail("only a number can be negative");
    }
    return operand;
  }

  Operand operand(int depth = 0) {
    Operand first = term(depth);
    if (lexer_.take("|")) return {Operand::Kind::list, {}, 0, false, {first, term(depth + 1)}};
    while (lexer_.take("+") || lexer_.peek() == "-") {
      Operand added = term(depth + 1);
      while (lexer_.take("*")) added.value *= term(depth + 1).value;
      if (added.kind != Operand::Kind::integer) lexer_.fail("only a number can be added");
      first.value += added.value;
    }
    return first;
  }

  /// All that comes before a variable's name.
  Variable variable_kind(Space space) {
    Variable variable{{}, space};
    std::size_t lanes = 1;
    lexer_.next();
    while (lexer_.is_at_dotted()) {
      const std::string_view word = lexer_.next().substr(1);
      if (word == "align") {
        // After .ptr it is the alignment of what is pointed to.
        const std::size_t alignment = std::bit_ceil(number_up_to(1 << 16));
        if (variable.type == nullptr) variable.alignment = alignment;
      } else if (word == "attribute") {
        while (!lexer_.take(")")) variable.is_managed |= lexer_.next() == ".managed";
      } else if (word == "v2" || word == "v4") {
        lanes = word[1] - '0';
      } else if (const Type* const type = find_type(word)) {
        variable.type = type;
      }
    }
    variable.element_bytes = variable.type != nullptr ? variable.type->bytes() : 8;
    variable.bytes = variable.element_bytes * lanes;
    variable.alignment = std::max(variable.alignment, variable.bytes);
    if (space == Space::reg && lanes > 1) variable.type = nullptr;
    return variable;
  }

  static void flatten(Operand operand, std::vector<Operand>& into) {
    if (operand.kind != Operand::Kind::list) return into.push_back(std::move(operand));
    for (Operand& part : operand.parts) flatten(std::move(part), into);
  }

  Variable named(Variable variable) {
    variable.name = lexer_.word();
    if (lexer_.take("<")) {
      variable.registers = small_number();
      lexer_.expect(">");
    }
    bool has_size = true;
    while (lexer_.take("[")) {
      has_size &= lexer_.peek() != "]";
      if (lexer_.peek() != "]")
        variable.bytes *=
            number_up_to(Module::max_variable_bytes / std::max<std::size_t>(variable.bytes, 1));
      lexer_.expect("]");
    }
    if (lexer_.take("=")) flatten(operand(), variable.values);
    const std::size_t given = variable.values.size() * variable.element_bytes;
    if (!has_size) variable.bytes = given;
    if (given > variable.bytes) lexer_.fail("this variable has more values than room");
    return variable;
  }

  std::vector<Variable> declaration(Space space) {
    const Variable kind = variable_kind(space);
    std::vector<Variable> variables{named(kind)};
    while (lexer_.take(",")) variables.push_back(named(kind));
    lexer_.expect(";");
    return variables;
  }

  std::vector<Variable> parameters() {
    std::vector<Variable> variables;
    if (!lexer_.take("(")) return variables;
    while (!lexer_.take(")")) {
      if (!variables.empty()) lexer_.expect(",");
      const std::optional<Space> space = space_of(lexer_.peek());
      if (space != Space::param && space != Space::reg) lexer_.fail("expected a parameter");
      variables.push_back(named(variable_kind(space.value())));
    }
    return variables;
  }

  void function() {
    Function made;
    made.is_kernel = lexer_.next() == ".entry";
    if (lexer_.take(".attribute")) {
      while (!lexer_.take(")")) lexer_.next();
    }
    made.results = parameters();
    made.name = lexer_.word();
    made.parameters = parameters();
    while (lexer_.peek() != "{" && lexer_.peek() != ";") {
      const std::string_view directive = lexer_.next();
      if (directive == ".pragma") skip_statement();
      if (directive != ".maxntid" && directive != ".reqntid") continue;
      std::size_t& threads = directive == ".maxntid" ? made.max_threads : made.required_threads;
      threads = small_number();
      while (lexer_.take(",")) threads *= small_number();
    }
    made.is_defined = !lexer_.take(";");
    if (made.is_defined) made.body = body();
    if (made.is_defined || !module_.functions.contains(made.name))
      module_.functions.insert_or_assign(made.name, std::move(made));
  }

  std::vector<Statement> body() {
    std::vector<Statement> statements;
    location_ = nullptr;
    int depth = 0;
    do {
      if (lexer_.take("{")) {
        if (++depth > Module::max_nesting) lexer_.fail("this is nested too deeply");
        statements.push_back({Statement::Kind::open_scope});
      } else if (lexer_.take("}")) {
        --depth;
        statements.push_back({Statement::Kind::close_scope});
      } else if (lexer_.is_at_dotted()) {
        directive(statements);
      } else if (!lexer_.take(";")) {
        statements.push_back(statement());
      }
    } while (depth > 0);
    return statements;
  }

  void directive(std::vector<Statement>& statements) {
    if (lexer_.take(".loc")) return locate();
    const std::optional<Space> space = space_of(lexer_.peek());
    if (!space) return skip_statement();
    for (Variable& declared : declaration(*space)) {
      statements.push_back(
          {.kind = Statement::Kind::variable,
           .variable = &module_.local_variables.emplace_back(std::move(declared))});
    }
  }

  /// `inlined_at` names an earlier .loc, which may itself be inlined.
  void locate() {
    const auto place = [&] { return std::array{small_number(), small_number(), small_number()}; };
    const auto own = place();
    const Location* caller = nullptr;
    while (lexer_.continues_line()) {
      if (lexer_.next() != "inlined_at") continue;
      const auto outer = place();
      const Location*& known = locations_[outer];
      if (known == nullptr) known = &module_.locations.emplace_back(Location{outer[0], outer[1]});
      caller = known;
    }
    // Line 0 marks code that the compiler has merged from several lines.
    if (own[1] != 0)
      locations_[own] = location_ =
          &module_.locations.emplace_back(Location{own[0], own[1], caller});
  }

  Statement statement() {
    Statement made{.kind = Statement::Kind::instruction, .location = location_};
    if (lexer_.take("@")) {
      const bool is_negated = lexer_.take("!");
      made.guard = {Operand::Kind::name, lexer_.word(), 0, is_negated};
    }
    made.name = lexer_.word();
    if (lexer_.take(":")) {
      made.kind = lexer_.take(".branchtargets") ? Statement::Kind::targets : Statement::Kind::label;
      if (made.kind == Statement::Kind::label) return made;
    }
    while (lexer_.is_at_dotted()) made.modifiers.push_back(lexer_.next().substr(1));
    // A form that nothing here reads is an error only if a kernel reaches it.
    const Lexer start = lexer_;
    try {
      made.operands = list_until(";", Operand::Kind::list, 0).parts;
    } catch (const BadInput&) {
      lexer_ = start;
      if (++unreadable_ > 1000) throw;
      skip_statement();
      made.is_readable = false;
    }
    return made;
  }

  Lexer lexer_;
  Module module_;
  const Location* location_ = nullptr;
  std::map<std::array<int, 3>, const Location*> locations_;
  int unreadable_ = 0;
};

}  // namespace

Module parse_module(std::string_view text) {
  if (text.size() > Module::max_text_bytes) throw BadInput("the PTX is over 1 GiB");
  return Parser(text).parse();
}

}  // namespace consistency::cuda::ptx
