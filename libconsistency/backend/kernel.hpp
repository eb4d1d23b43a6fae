#pragma once

#include <functional>
#include <map>
#include <memory>

#include "libconsistency/core/view.hpp"
#include "libconsistency/graph/program.hpp"

namespace consistency {

/// Memory that a kernel asks for beside its inputs and results.
struct Buffer {
  enum class Use {
    forward,    ///< Workspace for the forward call.
    backward,   ///< Workspace for the backward call.
    each_call,  ///< Workspace for both calls, with nothing kept between them.
    saved,      ///< Written forward and read backward.
  };

  std::string name;
  Index size;
  DType dtype;
  Use use;
  bool zeroed = false;  ///< Otherwise it starts as NaN.
};

/// What a kernel needs from its caller: workspace, zeroed results and shared memory. A built-in
/// kernel returns one from `contract()`, and a user's comes from the spec. Tensors are named by
/// port: "output", "data", "data.grad".
struct Contract {
  std::vector<Buffer> buffers = {};
  /// Results and gradients that the caller must zero first. The others start as NaN.
  Names zeroed = {};
  /// Maps a result to the input whose memory it shares. Ignored where that input is absent.
  std::map<std::string, std::string> in_place = {};
  /// Inputs and incoming gradients that the kernel may use as scratch.
  Names may_overwrite = {};
  /// Inputs and results that the backward call does not read, and so does not get.
  Names unread_backward = {};
};

/// Where an input's gradient goes. False where none is wanted.
struct Gradient {
  View view;
  GradReq req = GradReq::null;

  explicit operator bool() const { return req != GradReq::null; }
};

/// The arguments of one kernel call: views of its tensors, indexed by port, in the device's memory.
/// Each tensor has its own dtype.
struct Call {
  Phase phase = Phase::train;
  std::vector<View> inputs = {};
  std::vector<View> results = {};  ///< Read-only in a backward call.
  std::vector<View> result_grads = {};
  std::vector<Gradient> input_grads = {};
  std::vector<View> buffers = {};  ///< In the order of the contract.
};

/// One node's implementation on one backend. A KernelTable makes it from the node, once for each
/// runner. It holds what follows from the shapes and attributes, and gets its tensors in each Call.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual Contract contract() const { return {}; }
  virtual void forward(const Call& call) const = 0;
  /// Not called for an operator without differentiable inputs.
  virtual void backward(const Call& /*call*/) const {}
};

/// A backend's kernels, by operator.
class KernelTable {
 public:
  using Factory = std::function<std::unique_ptr<Kernel>(const Node&, DType accumulate)>;

  void set(const std::string& op, Factory factory) { factories_[op] = std::move(factory); }

  /// Null where the backend lacks the operator.
  std::unique_ptr<Kernel> create(const Node& node, DType accumulate) const {
    const auto found = factories_.find(node.op->name);
    return found == factories_.end() ? nullptr : found->second(node, accumulate);
  }

 private:
  std::map<std::string, Factory> factories_;
};

/// The KernelTable of one backend, which the operators' files register their kernels in. `Backend`
/// is only a tag, but it is needed: g++ gives `add<X>` external linkage even where X is in an
/// unnamed namespace, so the linker would merge CPU and GPU kernels that have the same name.
template <class Backend>
struct KernelsOf : KernelTable {
  /// Registers a kernel that is a template over the type that it computes in, and whose constructor
  /// takes the node and `extras`. A context that accumulates in f16 or bf16 gets the f32 kernel,
  /// since more precision is always allowed.
  template <template <class> class Implementation, class... Extras>
  void add(const std::string& op, Extras... extras) {
    set(op, [extras...](const Node& node, DType accumulate) -> std::unique_ptr<Kernel> {
      if (accumulate == DType::f64)
        return std::make_unique<Implementation<double>>(node, extras...);
      return std::make_unique<Implementation<float>>(node, extras...);
    });
  }
};

}  // namespace consistency
