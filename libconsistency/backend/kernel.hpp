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
    forward,    ///< Workspace for the forward call,
    backward,   ///< for the backward call,
    each_call,  ///< or for both, with nothing kept between them.
    saved,      ///< Written forward and read backward.
  };

  std::string name;
  Index size;
  DType dtype;
  Use use;
  bool zeroed = false;  ///< Otherwise it starts as NaN.
};

/// What a kernel needs from its caller. Tensors go by port: "output", "data", "data.grad".
struct Contract {
  std::vector<Buffer> buffers = {};
  /// Results and gradients that the caller must zero first. The others start as NaN.
  Names zeroed = {};
  /// Results that share the memory of an input, where that input is given.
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

/// The memory of one call, by port, on the kernel's own device. Each tensor has its own dtype.
struct Call {
  Phase phase = Phase::train;
  std::vector<View> inputs = {};
  std::vector<View> results = {};  ///< Read-only in a backward call.
  std::vector<View> result_grads = {};
  std::vector<Gradient> input_grads = {};
  std::vector<View> buffers = {};  ///< In the order of the contract.
};

/// One node's implementation on one backend.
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

/// The table that one backend's files fill. `Backend` is only a tag, and a needed one: g++ gives
/// `add<X>` external linkage even where X is in an unnamed namespace, so without it the linker
/// would merge the CPU's and the GPU's kernels of one name.
template <class Backend>
struct KernelsOf : KernelTable {
  /// Registers a kernel that is a template over the type that it computes in. A context that
  /// promises only f16 or bf16 arithmetic gets f32, which keeps that promise.
  /// It is built from the node and `extras`.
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
