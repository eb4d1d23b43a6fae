#include "cuda/ptx/instructions/builtins.hpp"
#include "cuda/ptx/instructions/memory.hpp"

namespace consistency::cuda::ptx {
namespace {

std::size_t label_of(const Instruction& in, const Operand& operand) {
  const std::optional<std::size_t> label = in.linker.label(operand.name);
  if (!label) Instruction::lacks();
  return *label;
}

void branch(Instruction& in) {
  in.take("uni");
  in.then([&labels = in.linker.kernel().labels, label = label_of(in, in.operand(0))](Warp& warp) {
    warp.jump(warp.active, labels[label]);
  });
}

void branch_by_index(Instruction& in) {
  in.take("uni");
  const Statement* const list = in.linker.targets(in.operand(1).name);
  Instruction::require(in.take("idx") && list != nullptr);
  std::vector<std::size_t> targets;
  for (const Operand& target : list->operands) targets.push_back(label_of(in, target));
  in.then([&labels = in.linker.kernel().labels, targets, index = in.source(0, b32)](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      if (index.in(warp)[lane] >= targets.size())
        warp.fail("crashed", lane, "jumps outside a table");
      warp.jump(1U << lane, labels[targets[index.in(warp)[lane]]]);
    });
  });
}

struct Call {
  const Routine* caller;
  std::vector<Parameter> arguments, results;
};

void copy_parameters(Warp& warp, unsigned lane, Bits from_frame, std::span<const Parameter> from,
                     Bits to_frame, std::span<const Parameter> to) {
  for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    const std::size_t bytes = std::min(from[i].bytes, to[i].bytes);
    std::memmove(warp.peek(lane, to_frame + to[i].offset, bytes),
                 warp.peek(lane, from_frame + from[i].offset, bytes), bytes);
  }
}

template <class Visit>
void for_registers(const Routine& routine, const Visit& visit) {
  for (int r = static_cast<int>(routine.frame); r < static_cast<int>(routine.end_of_registers); ++r)
    visit(Register{r});
}

void enter(Warp& warp, unsigned lane, const Call& call, const Routine& callee) {
  std::vector<Warp::Frame>& calls = warp.threads[lane].calls;
  const Bits from = warp[call.caller->frame][lane], to = from + call.caller->frame_bytes;
  constexpr std::size_t deepest = 1024;
  if (calls.size() == deepest ||
      to + callee.frame_bytes > window::local + warp.block.launch.kernel.stack_bytes)
    warp.refuse("calls that are nested so deeply");
  Warp::Frame frame{warp.next_address(), &callee, &call.results, from, {}};
  if (std::ranges::count(calls, &callee, &Warp::Frame::callee) > 0)
    for_registers(callee, [&](Register r) { frame.saved.push_back(warp[r][lane]); });
  calls.push_back(std::move(frame));
  copy_parameters(warp, lane, from, call.arguments, to, callee.parameters);
  warp[callee.frame][lane] = to;
}

std::vector<Parameter> parameters_in(const Instruction& in, std::size_t index) {
  std::vector<Parameter> places;
  if (index >= in.operand_count() || in.operand(index).kind != Operand::Kind::list) return places;
  for (const Operand& part : in.parts(index)) {
    const Symbol symbol = in.linker.find(part.name).value_or(Symbol{});
    Instruction::require(symbol.space == Space::param && symbol.base == in.linker.routine().frame);
    places.push_back({symbol.offset, symbol.bytes});
  }
  return places;
}

void call_builtin(Instruction& in, Builtin builtin, const Call& call) {
  in.then([=](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      const Bits frame = warp[call.caller->frame][lane];
      const auto size_of = [](const Parameter& place) { return place.bytes >= 8 ? 8U : 4U; };
      std::vector<Bits> arguments;
      for (const Parameter& place : call.arguments)
        arguments.push_back(
            load_bits(warp.peek(lane, frame + place.offset, size_of(place)), size_of(place)));
      const Bits result = builtin(warp, lane, arguments);
      for (const Parameter& place : call.results)
        store_bits(warp.peek(lane, frame + place.offset, size_of(place)), result, size_of(place));
    });
  });
}

void call_function(Instruction& in) {
  in.take("uni");
  const std::size_t target = in.operand(0).kind == Operand::Kind::list ? 1 : 0;
  const Call call{&in.linker.routine(), parameters_in(in, target + 1), parameters_in(in, 0)};
  const std::string_view name = in.operand(target).name;
  if (const Builtin builtin = find_builtin(name, call.arguments.size()))
    return call_builtin(in, builtin, call);
  in.then([call, name, &kernel = in.linker.kernel(), address = in.source(target, b64)](Warp& warp) {
    for_lanes(warp.active, [&](unsigned lane) {
      const auto found = kernel.routines.find(address.in(warp)[lane]);
      if (found == kernel.routines.end() || &found->second == kernel.main)
        warp.refuse(name.starts_with('%')
                        ? "a call through a pointer to a function that its module does not name"
                        : "a call of " + plain_name(name));
      enter(warp, lane, call, found->second);
      warp.jump(1U << lane, found->second.entry);
    });
  });
}

void return_from(Warp& warp, unsigned lane) {
  std::vector<Warp::Frame>& calls = warp.threads[lane].calls;
  const Warp::Frame& frame = calls.back();
  const Routine& callee = *frame.callee;
  copy_parameters(warp, lane, warp[callee.frame][lane], callee.results, frame.caller_frame,
                  *frame.results);
  if (!frame.saved.empty())
    for_registers(callee, [&](Register r) {
      warp[r][lane] = frame.saved[static_cast<int>(r) - static_cast<int>(callee.frame)];
    });
  warp.jump(1U << lane, frame.return_address);
  calls.pop_back();
}

void end_function(Instruction& in) {
  in.take("uni");
  in.then([is_exit = in.opcode() == "exit"](Warp& warp) {
    if (is_exit || warp.threads[warp.first_lane()].calls.empty()) return warp.exit();
    for_lanes(warp.active, [&](unsigned lane) { return_from(warp, lane); });
  });
}

void trap(Instruction& in) {
  in.then([](Warp& warp) { warp.fail("crashed", warp.first_lane(), "traps"); });
}

void rest(Instruction& in) {
  in.type();
  in.then([](Warp& warp) { warp.note_poll(); });
}

}  // namespace

Decoders control_instructions() {
  return {{"bra", branch},       {"brx", branch_by_index}, {"call", call_function},
          {"ret", end_function}, {"exit", end_function},   {"trap", trap},
          {"brkpt", trap},       {"nanosleep", rest}};
}

}  // namespace consistency::cuda::ptx
