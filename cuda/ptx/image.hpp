#pragma once

#include <memory>

#include "cuda/checks/watcher.hpp"
#include "cuda/ptx/syntax.hpp"
#include "libconsistency/core/architecture.hpp"

namespace consistency::cuda::ptx {

struct Kernel;

/// The device that the engine runs on.
struct Machine {
  Architecture architecture;
  checks::Watcher watcher;
  sim::Memory memory = sim::Memory(/*hides_global=*/true);
  bool took_fast_math = false;     ///< An instruction ran whose error only that freedom allows.
  std::string tf32_site = {};      ///< Of the first TF32 product that ran.
  std::uint64_t instructions = 0;  ///< Of warps, in all launches.
  std::uint64_t clock_reads = 0;
};

/// A module of PTX that is loaded on a machine: its variables have memory, and each kernel is
/// linked when it is first asked for.
class Image {
 public:
  /// Throws BadInput for text that is no PTX, and CannotTest for too little memory.
  Image(std::string text, Machine& machine);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  ~Image();

  const Module& syntax() const { return syntax_; }
  /// Null if it has none of that name. Throws BadInput for one past the engine's limits.
  Kernel* kernel(std::string_view name);
  /// Null if it has no global or constant variable of that name.
  sim::Region* variable(std::string_view name) const;
  /// Of a variable or a function.
  std::optional<Bits> address_of(std::string_view name) const;

 private:
  void initialise(const Variable& variable);

  std::string text_;
  Module syntax_;
  Machine& machine_;
  std::map<std::string_view, sim::Region*> variables_;
  std::map<std::string_view, Bits> function_addresses_;
  std::map<std::string_view, std::unique_ptr<Kernel>> kernels_;
};

/// As its source spells it: "scale<float>" for a kernel, and "tile" for a variable in one.
std::string plain_name(std::string_view mangled);

/// A number as `type` holds it.
Bits bits_of(const Operand& number, const Type& type);

}  // namespace consistency::cuda::ptx
