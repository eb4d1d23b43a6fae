#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "libconsistency/graph/program.hpp"

namespace consistency {

/// Some of the elements of one tensor, by their row-major offsets. It takes no memory while it has
/// none or all of them, and otherwise a bit for each element of the tensor.
class ElementSet {
 public:
  /// None yet, of a tensor of this size.
  explicit ElementSet(Index tensor_size = 0) : tensor_size_(tensor_size) {}
  static ElementSet all(Index tensor_size) {
    ElementSet set(tensor_size);
    set.count_ = tensor_size;
    return set;
  }

  Index count() const { return count_; }
  bool is_empty() const { return count_ == 0; }
  bool is_all() const { return count_ == tensor_size_; }
  bool contains(Index i) const { return bits_.empty() ? count_ > 0 : bits_[i]; }
  /// Whether it has one of the `length` elements from `first` on, `stride` apart.
  bool contains_any(Index first, Index length, Index stride = 1) const {
    if (bits_.empty()) return count_ > 0;
    for (Index k = 0; k < length; ++k) {
      if (bits_[first + k * stride]) return true;
    }
    return false;
  }

  void add(Index i) {
    if (contains(i)) return;
    bits_.resize(tensor_size_);
    bits_[i] = true;
    ++count_;
  }
  /// `other` is of the same tensor.
  void add(const ElementSet& other) {
    if (is_empty() || other.is_all()) {
      *this = other;
      return;
    }
    for (Index i = 0; i < std::ssize(other.bits_); ++i) {
      if (other.bits_[i]) add(i);
    }
  }
  ElementSet complement() const {
    ElementSet rest = *this;
    rest.bits_.flip();
    rest.count_ = tensor_size_ - count_;
    return rest;
  }

 private:
  Index tensor_size_;
  Index count_ = 0;
  std::vector<bool> bits_;
};

/// The elements that an evaluation is to compute, by tensor.
using Selection = std::map<TensorId, ElementSet>;

inline Selection select_all(const Program& program, std::span<const TensorId> tensors) {
  Selection selection;
  for (const TensorId id : tensors)
    selection[id] = ElementSet::all(element_count(program.tensors[id].shape));
  return selection;
}

/// One element of one of a node's inputs.
struct InputElement {
  int port;
  Index element;

  auto operator<=>(const InputElement&) const = default;
};

/// Is told of two elements that may share a gradient in any way that keeps its total.
using OnTie = std::function<void(InputElement, InputElement)>;

}  // namespace consistency
