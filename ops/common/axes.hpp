#pragma once

#include "libconsistency/graph/node.hpp"

// Ways to walk a tensor. References and kernels share these, and no arithmetic on values.
namespace consistency::ops {

/// An axis of `shape` that the attribute `name` gives, counting from the end where it is negative.
/// A scalar counts as having one. Throws OperandError.
Index axis_of(const Shape& shape, const std::string& name, Index axis);
/// As above, for the node's integer attribute `name` and its first input.
Index axis_of(const Node& node, const std::string& name);

/// A tensor seen as [outer, length, inner]. A "line" is the `length` elements along one axis.
struct Lines {
  Index outer;
  Index length;
  Index inner;

  Lines(const Shape& shape, Index axis);

  constexpr Index count() const { return outer * inner; }
  constexpr Index elements() const { return count() * length; }
  constexpr Index at(Index line, Index k) const {
    return (line / inner * length + k) * inner + line % inner;
  }
};

/// Maps the row-major places of one shape to offsets in a tensor.
class Strided {
 public:
  Strided() = default;
  /// Throws OperandError where more than `max_axes` axes remain once neighbours are joined.
  Strided(const Shape& sizes, const Shape& strides, Index start = 0);

  constexpr Index count() const { return count_; }

  constexpr Index operator()(Index i) const {
    Index offset = start_;
    for (int axis = axes_ - 1; axis > 0; --axis) {
      offset += i % sizes_[axis] * strides_[axis];
      i /= sizes_[axis];
    }
    return offset + i * strides_[0];
  }

 private:
  static constexpr int max_axes = 8;

  int axes_ = 0;
  Index count_ = 1;
  Index start_ = 0;
  Index sizes_[max_axes] = {};
  Index strides_[max_axes] = {};
};

Shape row_major_strides(const Shape& shape);

/// A tensor's axes, split into kept and reduced. Term r of result k is at `kept(k) + reduced(r)`.
struct Split {
  Strided kept;
  Strided reduced;

  Split(const Shape& shape, const std::vector<bool>& is_reduced);

  constexpr Index results() const { return kept.count(); }
  constexpr Index terms() const { return reduced.count(); }
};

/// The shape that both stretch to, by NumPy's rules, if there is one.
std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b);

/// An operand stretched to a larger shape.
struct Broadcast {
  Strided source;  ///< Maps each element of the larger shape to the operand's.
  Split uses;      ///< For each element of the operand, those of the larger shape that use it.

  Broadcast(const Shape& operand, const Shape& stretched);
};

}  // namespace consistency::ops
