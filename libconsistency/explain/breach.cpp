#include <fmt/format.h>

#include "libconsistency/explain/explain.hpp"
#include "libconsistency/explain/wording.hpp"

namespace consistency {
namespace {

Names describe(const Breach& breach, const std::string& kernel) {
  const Index size = element_count(breach.shape);
  const std::string extent = fmt::format("{} of {}", breach.count, counted(size, "element"));
  const auto first = [&] { return element_text(breach.tensor, breach.shape, breach.first); };
  const DType shown =
      holds(DType::f32, breach.before) && holds(DType::f32, breach.after) ? DType::f32 : DType::f64;
  switch (breach.kind) {
    case Breach::Kind::input_modified:
      return {
          fmt::format("{} modified its input {}, in {}.", kernel, breach.tensor, extent),
          fmt::format("{} was {} and is now {}, so whatever reads it next gets the wrong value.",
                      first(), value_text(breach.before, shown), value_text(breach.after, shown))};
    case Breach::Kind::unwritten:
      return {fmt::format("{} left {} of {} unwritten.", kernel, extent, breach.tensor),
              fmt::format("The first is {}.", first())};
    case Breach::Kind::out_of_bounds:
      return {fmt::format("{} wrote {} outside {}.", kernel, counted(breach.count, "element"),
                          breach.tensor),
              fmt::format("The first is at offset {}, and the tensor has {}.", breach.first,
                          counted(size, "element"))};
    case Breach::Kind::null_written:
      return {fmt::format("{} wrote {} of {}, although its grad_req is null.", kernel, extent,
                          breach.tensor),
              fmt::format("The first is {}.", first())};
    default:
      return {fmt::format("{} overwrote {} of {}, although its grad_req is add.", kernel, extent,
                          breach.tensor),
              fmt::format("The first is {}.", first())};
  }
}

}  // namespace

Explanation explain_breach(const Program& program, int context, const Breach& breach) {
  if (breach.step < 0) {
    return {Cause::defect,
            {context},
            describe(breach,
                     fmt::format("On {}, the {} call", context_text(context),
                                 breach.step == Breach::forward_call ? "forward" : "backward"))};
  }
  const Step& step = program.steps[breach.step];
  Explanation explanation{
      Cause::defect,
      {context},
      describe(breach, fmt::format("On {}, {}", context_text(context), step_text(program, step)))};
  explanation.node = node_name(program, step);
  return explanation;
}

}  // namespace consistency
