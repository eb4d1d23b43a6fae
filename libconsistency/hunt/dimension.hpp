#pragma once

#include <functional>

#include "libconsistency/spec/spec.hpp"

namespace consistency::hunt {

/// A number in a spec's JSON that may be a size.
struct Slot {
  std::vector<std::size_t> path;  ///< Which item to take at each depth.
  Index size;
  std::string input = {};  ///< Empty in an attribute or a result's shape.
  std::size_t axis = 0;

  bool operator==(const Slot& other) const { return path == other.path; }
};

/// The sizes in a spec that must change together, such as the two that a product sums over.
struct Dimension {
  /// A slot follows the first in proportion, as a scale's axis does, or at a fixed distance, as the
  /// axis of a convolution's offsets does.
  struct Member {
    Slot slot;
    bool keeps_distance = false;
  };

  std::vector<Member> members;
  Index step = 1;  ///< Its valid sizes tend to be multiples of this.

  Index size() const { return members.front().slot.size; }
  Index size_of(const Member& member, Index lead) const;
  bool has(const Slot& slot) const;
  /// "data.shape[1]"
  std::string name() const;
  void resize(Json& root, Index lead) const;
};

/// The shape in an input's entry. Null where its values are given and cannot be tiled.
inline const Json* shape_in(const Json& input) {
  const bool is_given = input.find("file") != nullptr || input.find("values") != nullptr;
  return input.find(is_given ? "tile_to" : "shape");
}

/// The spec that some JSON reads as, or none where it is not valid.
using Reader = std::function<std::optional<Spec>(const Json&)>;

struct Dimensions {
  std::vector<Dimension> free;
  Names fixed;  ///< Each axis that cannot vary, with the reason.
};

/// Finds them by proposing sizes to `read`, so it knows no operator. `root` is the JSON of `spec`,
/// and has each input's shape in numbers.
Dimensions find_dimensions(const Json& root, const Spec& spec, const Reader& read);

}  // namespace consistency::hunt
