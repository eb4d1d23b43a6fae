

#include "libconsistency/replay/shrinker.hpp"

// Nothing here knows which axes an operator ties together. Axes of equal size are tried in every
// combination, and the spec reader says which fit.
namespace consistency::replay {
namespace {

enum class End { front, back };

struct Axis {
  std::string input;
  std::size_t number;
  Index size;
};

std::vector<Axis> long_axes(const Draft& draft) {
  std::vector<Axis> axes;
  for (const std::string& input : draft.root.find("inputs")->keys()) {
    const Shape shape = draft.shape_of(input);
    for (std::size_t number = 0; number < shape.size(); ++number) {
      if (shape[number] > 1) axes.push_back({input, number, shape[number]});
    }
  }
  return axes;
}

void resize(Draft& draft, const Axis& axis, Index size) {
  Shape shape = draft.shape_of(axis.input);
  shape[axis.number] = size;
  draft.set_shape(axis.input, shape);
}

/// Null unless `shape` lies within the tensor's.
SharedTensor cropped(const SharedTensor& tensor, const Shape& shape, End kept) {
  const Shape& whole = tensor->shape();
  if (whole == shape) return tensor;
  if (!std::ranges::equal(shape, whole, std::less_equal())) return nullptr;
  Tensor part(tensor->dtype(), shape);
  for (Index i = 0; i < part.size(); ++i) {
    Index from = 0;
    Index stride = 1;
    Index rest = i;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      from += (rest % shape[axis] + (kept == End::back ? whole[axis] - shape[axis] : 0)) * stride;
      stride *= whole[axis];
    }
    part.set(i, tensor->at(from));
  }
  return share(std::move(part));
}

/// Crops the values to the candidate's shapes, and tries keeping their front and then their back.
bool accept_an_end(Shrinker& shrinker, const Draft& candidate, const Spec& spec) {
  for (const End kept : {End::front, End::back}) {
    Draft fitted = candidate;
    for (const Draw& draw : spec.draws) {
      const TensorInfo& tensor = spec.program.tensors[draw.tensor];
      const auto values = fitted.values.find(tensor.name);
      if (values == fitted.values.end()) continue;
      if (SharedTensor part = cropped(values->second, tensor.shape, kept))
        values->second = std::move(part);
    }
    const bool has_one_end = fitted.values == candidate.values;
    if (shrinker.accept(std::move(fitted))) return true;
    if (has_one_end) break;
  }
  return false;
}

bool accept_if_valid(Shrinker& shrinker, const Draft& candidate) {
  const std::optional<Spec> spec = shrinker.realise(candidate);
  return spec && accept_an_end(shrinker, candidate, *spec);
}

/// The sizes to try, in rising order: 1, then about 1/2, 3/4, 7/8 and so on of `size`.
std::set<Index> sizes_below(Index size) {
  std::set<Index> sizes{1};
  for (Index cut = size / 2; cut > 0; cut /= 2) sizes.insert(size - cut);
  return sizes;
}

/// Tries the first axis with each set of the later axes of its size.
bool shorten_together(Shrinker& shrinker, std::span<const Axis> axes) {
  constexpr std::size_t most_partners = 8;
  const Axis& first = axes.front();
  std::vector<Axis> partners;
  std::ranges::copy_if(axes.subspan(1), std::back_inserter(partners),
                       [&](const Axis& axis) { return axis.size == first.size; });
  partners.resize(std::min(partners.size(), most_partners), first);

  for (const Index size : sizes_below(first.size)) {
    for (unsigned chosen = 0; chosen < 1U << partners.size(); ++chosen) {
      Draft candidate = shrinker.best();
      resize(candidate, first, size);
      for (std::size_t i = 0; i < partners.size(); ++i) {
        if ((chosen >> i & 1) != 0) resize(candidate, partners[i], size);
      }
      if (accept_if_valid(shrinker, candidate)) return true;
    }
  }
  return false;
}

/// Shortens the first axis, and then another to fit. For axes whose sizes are related but not
/// equal, such as those of an image and its offsets.
bool shorten_with_a_fit(Shrinker& shrinker, std::span<const Axis> axes) {
  return std::ranges::any_of(sizes_below(axes.front().size), [&](Index size) {
    Draft candidate = shrinker.best();
    resize(candidate, axes.front(), size);
    return !shrinker.realise(candidate) && accept_with_a_fit(shrinker, candidate);
  });
}

}  // namespace

bool accept_with_a_fit(Shrinker& shrinker, const Draft& candidate) {
  if (const std::optional<Spec> spec = shrinker.realise(candidate))
    return accept_an_end(shrinker, candidate, *spec);
  for (const Axis& axis : long_axes(candidate)) {
    std::set<Index> sizes = sizes_below(axis.size);
    for (Index size = 2; size < std::min<Index>(axis.size, 20); ++size) sizes.insert(size);
    for (const Index size : sizes) {
      Draft fitted = candidate;
      resize(fitted, axis, size);
      if (accept_if_valid(shrinker, fitted)) return true;
    }
  }
  return false;
}

bool shrink_shapes(Shrinker& shrinker) {
  bool has_shrunk = false;
  for (const auto shorten : {shorten_together, shorten_with_a_fit}) {
    std::vector<Axis> axes = long_axes(shrinker.best());
    for (std::size_t i = 0; i < axes.size();) {
      if (!shorten(shrinker, std::span(axes).subspan(i))) {
        ++i;
        continue;
      }
      has_shrunk = true;
      axes = long_axes(shrinker.best());
    }
  }
  return has_shrunk;
}

}  // namespace consistency::replay
