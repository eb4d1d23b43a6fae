#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libconsistency/core/error.hpp"
#include "libconsistency/core/tensor.hpp"
#include "libconsistency/graph/attributes.hpp"
#include "libconsistency/random/distribution.hpp"
#include "libconsistency/random/edges.hpp"

namespace consistency {

struct Alias;
struct Node;

/// One shape for each port, and none where the port is unused.
using PortShapes = std::vector<std::optional<Shape>>;

/// An input of an operator. Code names a port by its place in the operator's list.
struct Port {
  enum class Holds { reals, reals_or_fp8, reals_or_mask, indices, booleans };

  std::string name;
  std::string layout;  ///< Its axes, for people: "[N, C, H, W]".
  bool optional = false;
  bool differentiable = true;
  Holds holds = Holds::reals;
  bool takes_list = false;  ///< One tensor or more. Only an operator's last port can.
  /// What to draw when the spec gives only a shape; standard normal if unset.
  Distribution (*natural_distribution)(const Node&) = nullptr;
  /// Checks the input's values, as for an index out of range. Returns the problem, or "" if none.
  std::string (*value_problem)(const Node&, const Tensor&) = nullptr;
  /// Where the pixel edges or the blocks lie, so that `--edges` can aim at them.
  Lattice (*lattice)(const Node&) = nullptr;

  /// One element of its gradient takes a whole forward pass, so a few are not much cheaper than
  /// all.
  bool has_costly_gradient = false;

  /// Its reference follows each value that a computed index or mask may have. Otherwise an
  /// ambiguous one leaves all of the node's results undecidable.
  bool follows_alternatives = false;

  /// The dtype that the node's attributes give it, as a format does its codes.
  std::optional<DType> (*dtype_in)(const Node&) = nullptr;
  bool takes_other_dtypes = false;  ///< That one is only the default.

  bool reads_whole_numbers() const { return holds != Holds::reals && holds != Holds::reals_or_fp8; }
};

/// A result of an operator. One that is named like an input replaces that input.
struct ResultPort {
  std::string name;  ///< Empty for a port that only related operators use.
  bool differentiable = false;
  std::optional<DType> dtype = {};  ///< Set for indices and masks, in every context.
  std::optional<DType> (*dtype_in)(const Node&) = nullptr;  ///< The same, where it varies.
};

/// What an operator takes and gives: its ports, its attributes and its shape rule. Each folder of
/// ops/ adds some to the catalogue, and registers a reference under each one's name. Kernels are
/// optional.
struct Operator {
  std::string name;
  std::string summary = {};
  std::vector<Port> inputs = {};
  std::vector<ResultPort> results = {{"output", true}};
  std::vector<Attribute> attributes = {};
  /// Checks the node's inputs and attributes, throwing OperandError, and gives its results' shapes.
  std::function<PortShapes(const Node&)> result_shapes = nullptr;
  /// An optimizer runs `steps` times, and each step reads the results of the one before.
  bool is_optimizer = false;
  /// Whether it computes something different in the inference pass.
  bool depends_on_phase = false;
  /// Whether it takes a maximum, so that inputs which tie for it share one gradient.
  bool has_ties = false;
  /// Whether it picks elements by their order, so that near a tie several indices are right.
  bool picks_indices = false;
  /// Whether it gives the same for a rounded input as if its result were rounded, as a copy does.
  bool commutes_with_rounding = false;
  bool has_kernels = true;  ///< For both the CPU and CUDA.
  /// Whether it reads or writes codes with scales. Its codes are judged by the kernel's own scales.
  bool is_quantized = false;
  /// Whether the node rounds values to codes, which loses something that is no fault of a kernel's.
  bool (*quantizes)(const Node&) = nullptr;
  /// Whether the node's arithmetic is all in integers, in any context.
  bool (*is_whole)(const Node&) = nullptr;
  /// Whether the input or result of this name is kept in f32 under a narrower context.
  bool (*keeps_full_precision)(const Node&, const std::string& port) = nullptr;
  /// The ports whose products it sums. Where their types suit, tensor cores may do that.
  std::vector<int> factors = {};
  /// For a cast: the type whose values its result holds, whatever type that is stored in.
  std::optional<DType> (*rounds_to)(const Node&) = nullptr;
  /// The JSON of a typical use, for `init`.
  std::string example_attributes = "{}";
  std::string example_inputs = {};
  /// An estimate of its kernels' workspace, in elements. Set it where that can be far larger than
  /// the tensors.
  double (*scratch_elements)(const Node&) = nullptr;
  bool works_in_pieces = false;  ///< Its kernels hold no wider copy of a whole tensor.
  /// Its names in other libraries.
  std::vector<const Alias*> aliases = {};
};

/// An input or attribute that does not suit its operator. The spec reader adds the place.
class OperandError : public BadInput {
 public:
  OperandError(std::string operand, const std::string& message)
      : BadInput(message), operand_(std::move(operand)) {}

  const std::string& operand() const { return operand_; }

 private:
  std::string operand_;
};

/// A deque, because nodes point at their operators.
using Operators = std::deque<Operator>;

}  // namespace consistency
