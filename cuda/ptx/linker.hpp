#pragma once

#include <unordered_map>

#include "cuda/ptx/kernel.hpp"

namespace consistency::cuda::ptx {

/// Decodes a kernel and all that it calls. An instruction that the engine lacks becomes one that
/// says so if it is reached. Throws BadInput for a kernel past the engine's limits.
std::unique_ptr<Kernel> link(const Image& image, const Function& entry,
                             const Architecture& architecture);

/// What a name stands for: a register's value, plus an offset.
struct Symbol {
  Register base;
  Bits offset = 0;
  Space space = Space::reg;
  std::size_t bytes = 0;
  bool is_predicate = false;
};

/// The state of one `link`: the kernel so far, and the names in scope. Instructions ask it for
/// registers and labels as they are decoded.
class Linker {
 public:
  static constexpr int max_registers = 1 << 18;
  static constexpr std::size_t max_stack_bytes = 512 << 10;
  static constexpr std::size_t max_parameter_bytes = 32 << 10;

  Linker(const Image& image, Kernel& kernel, const Architecture& architecture);
  void link_all(const Function& entry);

  Kernel& kernel() const { return kernel_; }
  const Architecture& architecture() const { return architecture_; }
  const Routine& routine() const { return *routine_; }

  std::optional<Symbol> find(std::string_view name);
  /// Its place in the kernel's labels.
  std::optional<std::size_t> label(std::string_view name) const;
  /// The labels of a `.branchtargets` list. Null if there is none of that name.
  const Statement* targets(std::string_view name) const;
  Register constant(Bits value);
  /// It lasts until the instruction ends.
  Register temporary() { return new_registers(1); }
  /// Where `add.cc` leaves its carry.
  static Register carry() { return Register{0}; }

 private:
  struct Scope {
    std::unordered_map<std::string_view, Symbol> symbols = {};
    /// `%r<N>`: the first, and how many.
    std::unordered_map<std::string_view, std::pair<Symbol, std::size_t>> ranges = {};
    std::unordered_map<std::string_view, std::size_t> labels = {};
    std::unordered_map<std::string_view, const Statement*> targets = {};
    int first_register = 0;
    std::size_t first_byte = 0;
  };

  void gather(std::string_view name, int depth);
  void gather(const Operand& operand, int depth);
  void link_function(const Function& function);
  void open_scope(const Statement* rest, const Statement* end);
  void close_scope();
  void declare(const Variable& variable);
  Parameter in_frame(const Variable& variable);
  void add_instruction(const Statement& statement);
  Register new_registers(std::size_t count);
  Symbol shared_symbol(const Variable& variable);
  std::optional<Symbol> find_outside(std::string_view name);

  const Image& image_;
  Kernel& kernel_;
  const Architecture& architecture_;
  std::set<std::string_view> seen_;
  std::vector<const Function*> functions_;
  Routine* routine_ = nullptr;
  std::vector<Scope> scopes_;
  int next_register_ = 1;
  std::size_t next_byte_ = 0;
  std::unordered_map<Bits, Register> constants_;
  std::unordered_map<std::string_view, Symbol> outside_;
};

/// What a special register such as %tid.x holds. Null if the engine has none of that name.
auto special_register(std::string_view name) -> Bits (*)(const Warp& warp, unsigned lane);

}  // namespace consistency::cuda::ptx
