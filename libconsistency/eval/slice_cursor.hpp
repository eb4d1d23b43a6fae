#pragma once

#include <set>

#include "libconsistency/core/shape.hpp"

namespace consistency::reference {

/// Numbers the slices of one step, the same way for every number type, and picks those to run.
class SliceCursor {
 public:
  /// Without `wanted`, every slice runs.
  explicit SliceCursor(const std::set<Index>* wanted = nullptr) : wanted_(wanted) {}

  /// For one of several threads, which take the slices in turn.
  SliceCursor(Index thread, Index threads) : threads_(threads), turns_to_wait_(thread) {}

  /// Whether to run the next `count` slices, which go together.
  bool enter_next(Index count = 1) {
    current_ = first_ = next_;
    next_ += count;
    if (turns_to_wait_-- > 0) return false;
    turns_to_wait_ = threads_ - 1;
    if (wanted_ == nullptr) return true;
    const auto found = wanted_->lower_bound(first_);
    return found != wanted_->end() && *found < next_;
  }

  /// To one of the slices that were entered together.
  void move_to(Index offset) { current_ = first_ + offset; }

  Index current() const { return current_; }

 private:
  const std::set<Index>* wanted_ = nullptr;
  Index threads_ = 1;
  Index turns_to_wait_ = 0;
  Index first_ = 0;
  Index current_ = 0;
  Index next_ = 0;
};

}  // namespace consistency::reference
