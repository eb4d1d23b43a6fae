#pragma once

#include "ops/common/axes.hpp"

namespace consistency::ops::layout {

/// The elements of one input that reach the output, and where.
struct Piece {
  Strided in_input;
  Strided in_output;

  constexpr Index size() const { return in_input.count(); }
};

/// One piece for each input. Throws OperandError.
std::vector<Piece> pieces_of(const Node& node);

}  // namespace consistency::ops::layout
