#pragma once

#include <map>
#include <set>

#include "libconsistency/core/layout.hpp"
#include "libconsistency/graph/node.hpp"

namespace consistency {

struct Binding;

enum class GradReq { write, add, null };
enum class Phase { predict, train };

std::string_view name_of(Phase phase);

/// One tensor of a graph, without its values. `storage_dtypes` settles its dtype in a context.
struct TensorInfo {
  std::string name;
  Shape shape;
  std::optional<DType> dtype = {};  ///< If set, it holds in every context.
  /// The tensor that this is the gradient of, or a part of the gradient of.
  TensorId gradient_of = no_tensor;
  /// An earlier tensor whose dtype this one copies. A gradient copies that of the tensor it belongs
  /// to, and an updated state that of its previous value.
  TensorId stored_like = no_tensor;
  bool full_precision = false;  ///< At least f32 under any context.
  bool literal = false;         ///< A number written in a graph.
  Layout layout = Layout::contiguous;

  /// Whether it can have a gradient, which indices, masks and literals cannot.
  bool is_variable() const { return !literal && (!dtype || is_float(*dtype)); }
};

/// Where a backward step leaves one input's gradient.
struct GradientSlot {
  TensorId tensor = no_tensor;
  GradReq req = GradReq::null;
  TensorId initial = no_tensor;  ///< What `add` starts from.
};

/// One call of a kernel or a reference: a node forward, a node backward, or a sum of gradients.
struct Step {
  enum class Kind {
    forward,
    backward,
    join,  ///< Adds two parts of the gradient of a tensor that is used more than once.
  };

  Kind kind;
  int node;  ///< For a join, the node that gave the later part.
  std::vector<TensorId> reads;
  std::vector<TensorId> writes;
  std::vector<TensorId> result_grads = {};     ///< Backward: one for each result port.
  std::vector<GradientSlot> input_grads = {};  ///< Backward: one for each of the node's inputs.
};

/// A graph with its backward pass spelt out as steps, each of which writes new tensors. A
/// GraphBuilder makes one for each case. It holds shapes and no values, and every context runs it.
/// Kernels and references walk the same steps, so differentiation is written once.
struct Program {
  std::vector<TensorInfo> tensors;
  std::vector<Node> nodes;
  std::vector<Step> steps;  ///< The forward steps come first.

  std::vector<TensorId> inputs;
  std::vector<TensorId> head_grads;     ///< Drawn like inputs. Empty for `head_grad: output`.
  std::vector<TensorId> initial_grads;  ///< Drawn like inputs, for `grad_req: add`.
  std::vector<TensorId> outputs;
  std::vector<TensorId> input_grads;

  bool is_graph = false;  ///< The spec has a "graph", even if of one node.
  /// For `"op": "custom"`: the operator, and the user's function that defines it, if any does.
  std::shared_ptr<const Operator> custom = {};
  std::shared_ptr<const Binding> reference = {};
  /// For a custom operator whose contexts each have a traced program as their definition.
  bool has_traces = false;
  /// Of such a definition. It starts with the custom operator's tensors, so the two share their
  /// ids. Its backward pass is the one that PyTorch ran: more nodes, with a step each.
  bool is_traced = false;

  TensorId add_tensor(TensorInfo info);

  /// Whether it has a reference to compute true values from. Only a custom operator can lack one.
  bool has_reference() const { return !custom || reference || has_traces; }

  /// Every tensor that is drawn, not computed.
  std::vector<TensorId> sources() const;
  /// The passes to run. An optimizer has no inference pass.
  std::span<const Phase> phases() const;
  /// The pass whose bounds are used to judge `phase`. Inference reuses the bounds of training,
  /// unless some node computes something different in inference.
  Phase phase_for_bounds(Phase phase) const;
  /// The tensors that are checked in a pass: the outputs, and in training the inputs' gradients.
  std::vector<TensorId> compared(Phase phase) const;
  std::span<const Step> steps_of(Phase phase) const;
  /// The step that writes a computed tensor.
  const Step& producer(TensorId id) const;
  /// Whether one element of this gradient needs much of its node's backward pass.
  bool is_costly_gradient(TensorId id) const;
  /// `id` and every tensor that it is computed from.
  std::set<TensorId> leading_to(TensorId id) const;
};

/// A value for each tensor of a program, or null where there is none.
using Tensors = std::vector<SharedTensor>;

}  // namespace consistency
