#include "libconsistency/spec/requirements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "libconsistency/spec/form.hpp"

namespace consistency {

bool Requirements::Size::allows(Index size) const {
  return size >= least && size <= most && size % multiple == 0 &&
         (!is_power_of_two || std::has_single_bit(static_cast<std::uint64_t>(size))) &&
         (choices.empty() || std::ranges::count(choices, size) > 0);
}

bool Requirements::allows(const std::string& input, std::size_t axis, Index size) const {
  return (size > 0 || !is_nonempty) && std::ranges::all_of(sizes, [&](const Size& one) {
           return one.input != input || one.axis != axis || one.allows(size);
         });
}

bool Requirements::fixes(const std::string& input, std::size_t axis) const {
  return std::ranges::any_of(sizes, [&](const Size& one) {
    return one.input == input && one.axis == axis && one.choices.size() == 1;
  });
}

namespace spec {
namespace {

/// The input and the axis that a key such as "data.shape[-1]" names.
std::pair<const TensorInfo*, std::size_t> axis_named_by(const Json& entry, const Program& program) {
  Names known;
  for (const TensorId id : program.inputs) {
    const TensorInfo& input = program.tensors[id];
    for (Index axis = 0, rank = std::ssize(input.shape); axis < rank; ++axis) {
      known.push_back(fmt::format("{}.shape[{}]", input.name, axis));
      if (folded(entry.key) == folded(known.back()) ||
          folded(entry.key) == folded(fmt::format("{}.shape[{}]", input.name, axis - rank)))
        return {&input, axis};
    }
  }
  entry.fail("this is no axis of an input. " + suggest(entry.key, known));
}

Requirements::Size read_required_size(const Json& entry, const Program& program) {
  const auto [input, axis] = axis_named_by(entry, program);
  Requirements::Size size{input->name, axis, entry.place};
  if (entry.is(Json::Kind::object)) {
    entry.allow_only({"min", "max", "multiple_of", "power_of_two", "one_of"});
    if (const Json* const least = entry.find("min")) size.least = least->as_integer(0);
    if (const Json* const most = entry.find("max")) size.most = most->as_integer(0);
    if (const Json* const step = entry.find("multiple_of")) size.multiple = step->as_integer(1);
    if (const Json* const flag = entry.find("power_of_two")) size.is_power_of_two = flag->as_flag();
    if (const Json* const choices = entry.find("one_of")) size.choices = choices->as_shape();
  } else {
    size.choices = {entry.as_integer(0)};
  }
  if (!size.allows(input->shape[axis]))
    entry.fail(fmt::format("{} has shape {}, which this rules out. Change one of the two.",
                           input->name, shape_text(input->shape)));
  return size;
}

}  // namespace

Requirements read_requirements(const Json& root, const Program& program) {
  Requirements required;
  const Json* const stated = root.find("requires");
  if (stated == nullptr) return required;
  stated->allow_only({"sizes", "finite", "nonempty", "layouts"});
  if (const Json* const sizes = stated->find("sizes")) {
    for (const Json& entry : sizes->members())
      required.sizes.push_back(read_required_size(entry, program));
  }
  if (const Json* const flag = stated->find("finite")) required.is_finite = flag->as_flag();
  if (const Json* const flag = stated->find("nonempty")) required.is_nonempty = flag->as_flag();
  if (const Json* const layouts = stated->find("layouts")) {
    required.layouts = {Layout::contiguous};
    for (const Json& name : layouts->one_or_each())
      required.layouts->insert(named_by<Layout>(name, layout_names, "layout"));
  }
  return required;
}

Promises read_promises(const Json& root) {
  Names made;
  if (const Json* const stated = root.find("promises")) {
    for (const Json& name : stated->one_or_each())
      made.push_back(name.as_choice(promise_names, "promise"));
  }
  return {contains(made, "repeatable"), contains(made, "batch_invariant")};
}

}  // namespace spec
}  // namespace consistency
