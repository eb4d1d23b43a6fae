#include "libconsistency/hunt/dimension.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "libconsistency/hunt/visibility.hpp"

namespace consistency::hunt {
namespace {

/// A prime, so that a size which has grown by it divides no other by chance.
constexpr Index growth = 7;

std::size_t place_in(const Json& parent, const Json& item) { return &item - parent.items.data(); }

void add_numbers(const Json& value, std::vector<std::size_t> path, std::vector<Slot>& slots) {
  if (value.is(Json::Kind::number) && value.number > 1 &&
      value.literal.find_first_not_of("0123456789") == std::string::npos)
    slots.push_back({path, static_cast<Index>(value.number)});
  path.push_back(0);
  for (; path.back() < value.items.size(); ++path.back())
    add_numbers(value.items[path.back()], path, slots);
}

/// The axes of the inputs, those of the largest first, and then the numbers that may follow them.
std::vector<Slot> slots_of(const Json& root) {
  std::vector<Slot> slots;
  const Json& inputs = *root.find("inputs");
  std::multimap<Index, std::vector<Slot>, std::greater<>> by_elements;
  for (const Json& input : inputs.items) {
    const Json* const shape = shape_in(input);
    if (shape == nullptr) continue;
    std::vector<Slot>& axes = by_elements.emplace(element_count(shape->as_shape()), 0)->second;
    for (std::size_t axis = shape->items.size(); axis-- > 0;) {
      axes.push_back(
          {{place_in(root, inputs), place_in(inputs, input), place_in(input, *shape), axis},
           shape->items[axis].as_integer(),
           input.key,
           axis});
    }
  }
  for (const auto& [elements, axes] : by_elements)
    slots.insert(slots.end(), axes.begin(), axes.end());
  for (const char* const key : {"outputs", "attrs", "graph"}) {
    if (const Json* const part = root.find(key)) add_numbers(*part, {place_in(root, *part)}, slots);
  }
  return slots;
}

bool includes(const Dimension& whole, const Dimension& part) {
  return std::ranges::all_of(part.members,
                             [&](const auto& member) { return whole.has(member.slot); });
}

void absorb(Dimension& whole, const Dimension& part) {
  for (const Dimension::Member& member : part.members) {
    if (!whole.has(member.slot)) whole.members.push_back(member);
  }
}

/// Each slot alone or with all of its size and axis, in each way of following another.
std::vector<Dimension> extras_among(const std::vector<Slot>& others) {
  std::vector<Dimension> extras;
  for (const bool keeps_distance : {false, true}) {
    for (const Slot& slot : others) {
      extras.push_back({{{slot, keeps_distance}}});
      Dimension alike;
      for (const Slot& other : others) {
        if (other.size == slot.size && other.axis == slot.axis)
          alike.members.push_back({other, keeps_distance});
      }
      if (alike.members.size() > 1 && alike.members.front().slot == slot) extras.push_back(alike);
    }
  }
  return extras;
}

class DimensionFinder {
 public:
  DimensionFinder(const Json& root, const Spec& spec, const Reader& read)
      : root_(root), spec_(spec), read_(read), slots_(slots_of(root)) {
    std::erase_if(slots_,
                  [&](const Slot& slot) { return spec.requirements.fixes(slot.input, slot.axis); });
    is_large_ = spec.program.has_traces &&
                std::ranges::any_of(spec.program.tensors, [](const TensorInfo& tensor) {
                  return element_count(tensor.shape) > 1 << 24;
                });
  }

  Dimensions find() {
    for (const Slot& slot : slots_) {
      if (slot.input.empty() || slot.size == 0 || is_taken(slot)) continue;
      if (std::optional<Dimension> dimension = smallest_around(slot)) {
        add(std::move(*dimension));
      } else if (slot.size > 1) {
        leave({{{slot}}}, "no other size fits the rest of the spec");
      }
    }
    merge_untold();
    for (Dimension& dimension : found_.free) dimension.step = step_of(dimension);
    return std::move(found_);
  }

 private:
  bool is_taken(const Slot& slot) const {
    return std::ranges::any_of(found_.free, [&](const Dimension& one) { return one.has(slot); });
  }

  void leave(const Dimension& dimension, std::string_view reason) {
    found_.fixed.push_back(fmt::format("other sizes of {}: {}", dimension.name(), reason));
  }

  std::optional<Spec> at(const Dimension& dimension, Index size) const {
    Json root = root_;
    dimension.resize(root, size);
    return read_(root);
  }

  std::optional<Spec> grown(const Dimension& dimension) const {
    // An axis of 1 also fits the one size that it is broadcast to.
    if (dimension.size() == 1 && !at(dimension, growth - 2)) return {};
    const Index size = dimension.size();
    // Reading may mean running the reference, so a long axis is first tried at seven eighths.
    if (size >= 256 && size % 8 == 0) {
      if (std::optional<Spec> spec = at(dimension, size / 8 * growth); spec || is_large_)
        return spec;
    }
    if (std::optional<Spec> spec = at(dimension, growth * size); spec || size == 1) return spec;
    // A window can grow only as far as its image.
    return at(dimension, size + 1) && at(dimension, size + 2) ? at(dimension, size + 3)
                                                              : std::nullopt;
  }

  /// The fewest slots that can grow with `lead`: first among those of its size, then with others.
  std::optional<Dimension> smallest_around(const Slot& lead) const {
    constexpr std::size_t most_equal = 8;
    std::vector<Slot> equal, others;
    for (const Slot& slot : slots_) {
      if (slot != lead && slot.size > 0) (slot.size == lead.size ? equal : others).push_back(slot);
    }
    Dimension all{{{lead}}};
    for (const Slot& slot : equal) all.members.push_back({slot});
    // Without a trace, the reader takes any shapes for a custom operator.
    if (spec_.program.custom && !spec_.program.has_traces)
      return lead.size > 1 && grown(all) ? std::optional(all) : std::nullopt;

    std::vector<Dimension> cores;
    for (unsigned chosen = 0; chosen < 1U << std::min(equal.size(), most_equal); ++chosen) {
      Dimension& core = cores.emplace_back(Dimension{{{lead}}});
      for (unsigned rest = chosen; rest != 0; rest &= rest - 1)
        core.members.push_back({equal[std::countr_zero(rest)]});
    }
    cores.push_back(all);
    std::ranges::stable_sort(cores, {}, [](const Dimension& core) { return core.members.size(); });
    for (const Dimension& core : cores) {
      if (grown(core)) return core;
    }
    return lead.size > 1 ? with_unequal(cores, others) : std::nullopt;
  }

  /// Adds to a core the slots of one or two other sizes.
  std::optional<Dimension> with_unequal(std::vector<Dimension> cores,
                                        const std::vector<Slot>& others) const {
    const std::vector<Dimension> extras = extras_among(others);
    // The core with every equal size is the likeliest.
    cores.insert(cores.begin(), Dimension(cores.back()));
    cores.pop_back();
    int tries_left = spec_.program.has_traces ? 150 : 1500;
    for (std::size_t second = 0; second <= extras.size(); ++second) {
      for (const Dimension& core : cores) {
        for (std::size_t first = second; first < extras.size(); ++first) {
          Dimension candidate = core;
          absorb(candidate, extras[first]);
          if (second > 0) absorb(candidate, extras[second - 1]);
          if (--tries_left < 0) return {};
          if (grown(candidate)) return candidate;
        }
      }
    }
    return {};
  }

  void add(Dimension dimension) {
    for (Dimension& earlier : found_.free) {
      if (dimension.size() == 1 && earlier.size() == 1 && !are_independent(earlier, dimension)) {
        // Either may be broadcast to the other, which the kernel may not expect.
        if (shape_of(earlier) == shape_of(dimension)) absorb(earlier, dimension);
        return;
      }
      if (!includes(dimension, earlier)) continue;
      // As a block's scales, or the heads that queries share: the earlier can grow without these.
      // That changes what the kernel is for, unless it is told of both.
      if (dimension.size() == earlier.size() && is_told_apart(earlier, dimension)) continue;
      return absorb(earlier, dimension);
    }
    found_.free.push_back(std::move(dimension));
  }

  Shape shape_of(const Dimension& dimension) const {
    const auto& tensors = spec_.program.tensors;
    return std::ranges::find(tensors, dimension.members.front().slot.input, &TensorInfo::name)
        ->shape;
  }

  bool are_independent(const Dimension& a, const Dimension& b) const {
    Json root = root_;
    a.resize(root, growth - 2);
    b.resize(root, growth);
    return read_(root).has_value();
  }

  bool is_told_apart(const Dimension& a, const Dimension& b) const {
    return is_told_of_change(grown(a).value(), grown(b).value());
  }

  /// A size that a C function is not told is fixed in it, or is taken to equal one that it is told.
  void merge_untold() {
    std::vector<Dimension> told, untold;
    for (Dimension& dimension : found_.free) {
      const std::optional<Spec> larger = grown(dimension);
      if (!larger || is_written_in(spec_, dimension.size())) {
        leave(dimension, larger ? "a context has this size as a number"
                                : "no other size fits the rest of the spec");
      } else {
        (is_told_of_change(spec_, *larger) ? told : untold).push_back(std::move(dimension));
      }
    }
    for (const Dimension& dimension : untold) {
      const auto twin = std::ranges::find(told, dimension.size(), &Dimension::size);
      if (twin != told.end() && dimension.size() > 1) {
        absorb(*twin, dimension);
      } else {
        leave(dimension, R"(no argument in "args" gives it)");
      }
    }
    found_.free = std::move(told);
  }

  Index step_of(const Dimension& dimension) const {
    const Index size = dimension.size();
    const auto is_required = [&](Index other) {
      return std::ranges::all_of(dimension.members, [&](const Dimension::Member& member) {
        return spec_.requirements.allows(member.slot.input, member.slot.axis,
                                         dimension.size_of(member, other));
      });
    };
    const auto fits = [&](Index other) { return is_required(other) && at(dimension, other); };
    for (Index step = 1; step <= size; ++step) {
      if (size % step == 0 && (fits(size + step) || (step < size && fits(size - step))))
        return step;
    }
    return 1;
  }

  const Json& root_;
  const Spec& spec_;
  const Reader& read_;
  std::vector<Slot> slots_;
  bool is_large_ = false;  ///< Its reference is too costly to run on larger inputs.
  Dimensions found_;
};

}  // namespace

Index Dimension::size_of(const Member& member, Index lead) const {
  return member.keeps_distance ? member.slot.size + lead - size()
                               : (member.slot.size * lead + size() - 1) / size();
}

bool Dimension::has(const Slot& slot) const {
  return std::ranges::count(members, slot, &Member::slot) > 0;
}

std::string Dimension::name() const {
  return fmt::format("{}.shape[{}]", members.front().slot.input, members.front().slot.axis);
}

// Two dimensions may share a slot. Each then scales it.
void Dimension::resize(Json& root, Index lead) const {
  for (const Member& member : members) {
    Json* number = &root;
    for (const std::size_t item : member.slot.path) number = &number->items[item];
    const Index resized = size_of({{{}, number->as_integer()}, member.keeps_distance}, lead);
    number->number = static_cast<double>(resized);
    number->literal = std::to_string(resized);
  }
}

Dimensions find_dimensions(const Json& root, const Spec& spec, const Reader& read) {
  return DimensionFinder(root, spec, read).find();
}

}  // namespace consistency::hunt
