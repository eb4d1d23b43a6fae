#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cuda/ptx/types.hpp"

// PTX as it is written. Every name is a view of the text.
namespace consistency::cuda::ptx {

struct Operand {
  enum class Kind {
    name,  ///< With `value` added to it.
    integer,
    single,   ///< `value` has the bits of an f32.
    real,     ///< `value` has the bits of an f64.
    address,  ///< [parts]
    list,     ///< {parts}, (parts), or p|q
  };

  Kind kind = Kind::integer;
  std::string_view name = {};
  Bits value = 0;
  bool is_negated = false;
  std::vector<Operand> parts = {};
};

struct Variable {
  std::string_view name;
  Space space = Space::reg;
  std::size_t element_bytes = 0;
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  std::size_t registers = 0;   ///< For `%r<N>`.
  const Type* type = nullptr;  ///< Null for one that the engine lacks, such as a texture's.
  bool is_extern = false;
  bool is_managed = false;
  std::vector<Operand> values = {};
};

/// A line of the source, after a `.loc`.
struct Location {
  int file = 0, line = 0;
  const Location* inlined_at = nullptr;
};

struct Statement {
  enum class Kind { instruction, label, targets, variable, open_scope, close_scope };

  Kind kind;
  std::string_view name = {};  ///< An opcode or a label.
  std::vector<std::string_view> modifiers = {};
  std::vector<Operand> operands = {};
  std::optional<Operand> guard = {};
  const Location* location = nullptr;
  const Variable* variable = nullptr;
  bool is_readable = true;  ///< Otherwise its operands are in a form that the parser lacks.
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  bool is_defined = false;
  std::vector<Variable> parameters = {}, results = {};
  std::vector<Statement> body = {};
  std::size_t max_threads = 0, required_threads = 0;  ///< 0 where it states none.
};

struct Module {
  static constexpr std::size_t max_text_bytes = std::size_t{1} << 30;
  static constexpr std::size_t max_variable_bytes = std::size_t{1} << 34;
  static constexpr int max_nesting = 64;

  int target = 0;  ///< 80 for sm_80.
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, Variable> variables;
  std::map<int, std::string> files;
  std::deque<Location> locations;
  std::deque<Variable> local_variables;
};

/// `text` must outlive the module. Throws BadInput with the line of the PTX.
Module parse_module(std::string_view text);

}  // namespace consistency::cuda::ptx
