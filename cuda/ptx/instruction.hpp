#pragma once

#include "cuda/ptx/linker.hpp"
#include "cuda/ptx/warp.hpp"
#include "libconsistency/core/vectorised.hpp"

namespace consistency::cuda::ptx {

/// A register, read as a type: with zeros above its bits, or for a signed one with its sign.
struct Source {
  Register place;
  Bits mask, sign;

  struct Reader {
    const Values& values;
    Bits mask, sign;

    Bits operator[](unsigned lane) const { return ((values[lane] & mask) ^ sign) - sign; }
  };
  Reader in(Warp& warp) const { return {warp[place], mask, sign}; }
};

/// An operand in brackets. It gives generic addresses, whatever its space.
struct Address {
  Register base;
  Bits offset;
  Bits mask, window;

  Bits from(Bits value) const { return ((value + offset) & mask) | window; }
  Bits of(Warp& warp, unsigned lane) const { return from(warp[base][lane]); }
};

/// Where an instruction came from.
struct Origin {
  sim::Site site = {"", 0};
  bool reads_whole_tiles = false;  ///< It is CUB's or the like, which ignores what it reads unset.
};

/// One statement, while it is decoded. Its opcode's decoder takes the modifiers that it knows and
/// adds the steps. If a modifier is left over, the engine lacks that form.
class Instruction {
 public:
  Instruction(const Statement& statement, Linker& owner, Origin from)
      : linker(owner), origin(from), statement_(statement), modifiers_(statement.modifiers) {}

  void decode();

  Linker& linker;
  const Origin origin;
  bool has_cache_hint = false;  ///< Its last operand is then a cache policy.

  std::string_view opcode() const { return statement_.name; }
  bool take(std::string_view modifier);
  /// The first modifier that is one of these. Empty if there is none.
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  /// Takes and gives the last modifier that starts in this way.
  std::string_view take_starting(std::string_view start);
  /// The next of its types.
  const Type& type();
  bool has_type() const;
  Space space();
  /// The 4 of .v4, or 1.
  unsigned vector_size();

  std::size_t operand_count() const { return statement_.operands.size(); }
  const Operand& operand(std::size_t index) const;
  /// The parts of {a, b} or p|q, or the operand alone.
  std::span<const Operand> parts(std::size_t index) const;
  Source source(const Operand& operand, const Type& type);
  Source source(std::size_t index, const Type& type) { return source(operand(index), type); }
  Register result(const Operand& operand);
  Register result(std::size_t index = 0) { return result(operand(index)); }
  std::vector<Register> sources(std::size_t index, const Type& type);
  std::vector<Register> results(std::size_t index = 0);
  Address address(std::size_t index, Space space);
  /// Whether its result, or what is made from it, is compared before any branch or store.
  bool is_result_compared() const;
  bool is_predicate(const Operand& operand) const;
  Bits immediate(std::size_t index) const;

  [[noreturn]] static void lacks();
  static void require(bool condition) {
    if (!condition) lacks();
  }

  /// Adds a step.
  void then(Action action);

  /// Adds a step that sets each active lane of `to` to a function of that lane's sources.
  template <class Function, class... Sources>
  void compute(Register to, const Function& function, Sources... from) {
    then([=](Warp& warp) { apply(warp, to, function, from.in(warp)...); });
  }

  /// The same in vector code, for the few instructions that are most of any kernel.
  template <class Function, class... Sources>
  void compute_quickly(Register to, Function function, Sources... from) {
    then([=](Warp& warp) { vectorised([&] { apply(warp, to, function, from.in(warp)...); }); });
  }

 private:
  template <class Function, class... Readers>
  static void apply(Warp& warp, Register to, const Function& function, Readers... from) {
    warp.assign(to, [&](unsigned lane) { return static_cast<Bits>(function(from[lane]...)); });
  }

  Symbol symbol(const Operand& operand) const;

  const Statement& statement_;
  std::vector<std::string_view> modifiers_;
  std::optional<Register> guard_;
};

using Decoder = void (*)(Instruction&);
using Decoders = std::unordered_map<std::string_view, Decoder>;

/// The families of instructions, a file for each in instructions/. An opcode that has real and
/// integer forms is in both of the first two.
Decoders real_instructions();
Decoders integer_instructions();
Decoders bit_instructions();
Decoders comparison_instructions();
Decoders conversion_instructions();
Decoders memory_instructions();
Decoders atomic_instructions();
Decoders control_instructions();
Decoders warp_instructions();
Decoders barrier_instructions();
Decoders matrix_instructions();

}  // namespace consistency::cuda::ptx
