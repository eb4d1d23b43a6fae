#pragma once

#include <optional>
#include <set>

#include "libconsistency/core/shape.hpp"

namespace consistency::reference {

/// Numbers the slices of one step, the same way for every number type, and picks those to run.
class SliceCursor {
 public:
  /// Without `wanted`, every slice runs.
  explicit SliceCursor(const std::set<Index>* wanted = nullptr) : wanted_(wanted) {}

  bool enter_next() {
    ++current_;
    return wanted_ == nullptr || wanted_->contains(current_);
  }

  Index current() const { return current_; }

 private:
  const std::set<Index>* wanted_;
  Index current_ = -1;
};

}  // namespace consistency::reference
