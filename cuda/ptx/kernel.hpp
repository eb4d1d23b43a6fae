#pragma once

#include <functional>

#include "cuda/machine/grid.hpp"
#include "cuda/ptx/image.hpp"

namespace consistency::cuda::ptx {

using sim::all_lanes;
using sim::for_lanes;
using sim::LaneMask;
using sim::Lanes;
using sim::warp_size;

class Warp;

/// Where the other spaces lie among the generic addresses. An address within one is its low 32
/// bits.
namespace window {
inline constexpr Bits shared = 0x1f00'0000'0000, local = 0x1f01'0000'0000,
                      parameters = 0x1f02'0000'0000, functions = 0x1f03'0000'0000;
/// Each shared variable lies in the middle of so many addresses, so that its overruns are traced to
/// it.
inline constexpr Bits shared_spacing = 1 << 20;
}  // namespace window

using Values = Lanes<Bits>;

/// A place in a warp's registers. Constants and special registers have the negative ones.
enum class Register : int {};

/// What one instruction does to the active lanes of a warp.
using Action = std::function<void(Warp&)>;

/// An instruction, decoded once. One that makes its lanes wait is two steps.
struct Step {
  Action action;
  std::optional<Register> guard;
  bool runs_where_false;
  sim::Site site;
  const Statement* statement;
  /// For the `Replicas`: the loads whose values leave the thread here, and the bit of its own load.
  checks::Replicas::Loads passes_on = 0;
  std::uint8_t load = 0;
};

struct Parameter {
  std::size_t offset, bytes;
};

/// A function of a linked kernel. Its registers have fixed places, so only recursion saves any.
struct Routine {
  std::size_t entry = 0;
  Register frame = {};  ///< Holds where its local variables start. It is its first register.
  Register end_of_registers = {};
  std::size_t frame_bytes = 0;
  std::vector<Parameter> parameters = {}, results = {};
};

/// A kernel with all that it calls, ready to run. An Image links it and owns it.
struct Kernel {
  struct Constant {
    Bits value;
    Bits (*special)(const Warp& warp, unsigned lane) = nullptr;
  };

  struct SharedVariable {
    std::string name;
    std::size_t bytes;
  };

  std::string name;
  const Function* syntax = nullptr;
  bool has_replicas = false;  ///< Set by `follow_loads`.
  /// Each function comes before its callers, since the lanes with the lowest address run first.
  std::vector<Step> code;
  std::vector<std::size_t> labels;
  std::map<Bits, Routine> routines;  ///< By their addresses.
  const Routine* main = nullptr;

  int registers = 0;
  std::vector<Constant> constants;
  std::vector<Parameter> parameters;
  std::size_t parameter_bytes = 0;
  std::size_t stack_bytes = 0;
  /// The first is the dynamic shared memory.
  std::vector<SharedVariable> shared{{"the dynamic shared memory", 0}};
  std::size_t static_shared_bytes = 0;
  std::optional<std::size_t> dynamic_shared_limit;  ///< Set by cudaFuncSetAttribute.

  std::size_t allowed_dynamic_shared() const {
    constexpr std::size_t usual = Architecture::usual_shared_bytes;
    return dynamic_shared_limit.value_or(usual - std::min(static_shared_bytes, usual));
  }
};

/// Finds where the values of each load from global memory go, for a kernel of Triton's.
void follow_loads(Kernel& kernel);

}  // namespace consistency::cuda::ptx
