#pragma once

#include <functional>
#include <map>

#include "libconsistency/eval/element_set.hpp"
#include "libconsistency/graph/program.hpp"

namespace consistency {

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
