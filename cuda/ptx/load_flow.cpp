#include <unordered_map>

#include "cuda/ptx/kernel.hpp"

// A register is known by its name, and holds all that any instruction ever puts there. That can
// only find too many uses.
namespace consistency::cuda::ptx {
namespace {

using Loads = checks::Replicas::Loads;

class LoadFlow {
 public:
  /// Returns whether any register gained a load.
  bool spread(const Step& step) {
    const std::vector<Operand>& operands = step.statement->operands;
    if (operands.empty() || operands.front().kind == Operand::Kind::address) return false;
    const Loads own = step.load != 0 ? Loads{1} << step.load : 0;
    return add(operands.front(), sources_of(*step.statement) | own);
  }

  Loads sources_of(const Statement& statement) const {
    Loads loads = statement.guard ? held_in(*statement.guard) : 0;
    for (const Operand& operand : statement.operands) loads |= held_in(operand);
    return loads;
  }

 private:
  Loads held_in(const Operand& operand) const {
    const auto found = held_.find(operand.name);
    Loads loads = found == held_.end() ? 0 : found->second;
    for (const Operand& part : operand.parts) loads |= held_in(part);
    return loads;
  }

  bool add(const Operand& result, Loads loads) {
    bool has_grown = false;
    for (const Operand& part : result.parts) has_grown |= add(part, loads);
    if (result.name.empty()) return has_grown;
    Loads& held = held_[result.name];
    return std::exchange(held, held | loads) != (held | loads);
  }

  std::unordered_map<std::string_view, Loads> held_;
};

bool leaves_the_thread(std::string_view opcode) {
  static const std::set<std::string_view> opcodes{
      "st",    "stmatrix", "atom", "red",      "cp",        "shfl", "vote",
      "match", "redux",    "mma",  "wmma",     "movmatrix", "bra",  "brx",
      "bar",   "barrier",  "call", "mbarrier", "exit",      "ret",  "trap"};
  return opcodes.contains(opcode);
}

}  // namespace

void follow_loads(Kernel& kernel) {
  kernel.has_replicas = true;
  unsigned loads = 0;
  for (Step& step : kernel.code) {
    if (step.statement->name == "ld" && std::ranges::count(step.statement->modifiers, "global") > 0)
      step.load = static_cast<std::uint8_t>(1 + loads++ % 63);
  }
  LoadFlow flow;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const Step& step : kernel.code) has_grown |= flow.spread(step);
  }
  for (Step& step : kernel.code) {
    if (leaves_the_thread(step.statement->name)) step.passes_on = flow.sources_of(*step.statement);
  }
}

}  // namespace consistency::cuda::ptx
