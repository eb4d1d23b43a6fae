#pragma once

#include <optional>
#include <utility>

#include "ops/adapters/onednn_versions.hpp"
#include "ops/adapters/plugin_call.hpp"

namespace consistency::adapters::onednn {

using dnnl::memory;

/// One call's tensors as oneDNN's memories, and a way to run primitives on them. A backward call
/// runs the forward primitive again, into scratch memory, for its workspace and statistics.
class Session : public PluginCall {
 public:
  struct Operand {
    int argument;
    memory held;
    bool is_written = false;
    bool adds = false;
  };

  explicit Session(const PluginCall& call) : PluginCall(call) {}

  static const dnnl::engine& engine() {
    static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
    return cpu;
  }

  memory::data_type type(const std::string& name) const {
    const DLDataType dtype = tensor(name).tensor.dtype;
    need(dtype.code == kDLBfloat || (dtype.code == kDLFloat && dtype.bits == 32),
         "oneDNN takes only f32 and bf16 here");
    return dtype.code == kDLBfloat ? memory::data_type::bf16 : memory::data_type::f32;
  }

  static memory::desc dense(const Sizes& shape, memory::data_type type) {
    return {shape, type, dense_strides(shape)};
  }
  static memory scratch(const memory::desc& description) { return {description, engine()}; }

  /// The tensor as it lies, or in another `shape` of the same elements.
  memory view(const std::string& name, const std::optional<Sizes>& shape = {}) const {
    const DLTensor& own = tensor(name).tensor;
    memory lying =
        own.ndim == 0
            ? memory(dense({1}, type(name)), engine(), own.data)
            : memory({this->shape(name), type(name), Sizes(own.strides, own.strides + own.ndim)},
                     engine(), own.data);
    if (!shape) return lying;
    if (own.ndim > 0 &&
        Sizes(own.strides, own.strides + own.ndim) != dense_strides(this->shape(name)))
      lying = kept_.emplace_back(converted(lying, dense(this->shape(name), type(name))));
    return {dense(*shape, type(name)), engine(), lying.get_data_handle()};
  }

  /// As `view`, but scratch memory for a result of a backward call, or a gradient that is not
  /// wanted.
  Operand written(int argument, const std::string& name,
                  const std::optional<Sizes>& shape = {}) const {
    const bool is_gradient = name.ends_with(".grad");
    if (has(name) && is_gradient == is_backward())
      return {argument, view(name, shape), true, tensor(name).adds != 0};
    const memory::desc like =
        view(is_gradient ? name.substr(0, name.size() - 5) : name, shape).get_desc();
    return {argument, scratch(dense(dims_of(like), type_of(like))), true};
  }

  static memory converted(memory from, const memory::desc& description) {
    memory to = scratch(description);
    copy(std::move(from), to, false);
    return to;
  }

  static void copy(memory from, memory to, bool adds) {
    dnnl::primitive_attr attributes;
    dnnl::post_ops sum;
    if (adds) sum.append_sum();
    attributes.set_post_ops(sum);
    dnnl::stream stream(engine());
    dnnl::reorder(from, to, attributes).execute(stream, from, to);
    stream.wait();
  }

  /// Reorders each operand to and from the layout that the primitive wants.
  static void run(const dnnl::primitive_desc_base& plan, const std::vector<Operand>& operands) {
    std::unordered_map<int, memory> arguments;
    for (const Operand& operand : operands) {
      const memory::desc wanted = plan.query_md(dnnl::query::exec_arg_md, operand.argument);
      const bool fits = wanted.is_zero() || (wanted == operand.held.get_desc() && !operand.adds);
      arguments[operand.argument] = fits                 ? operand.held
                                    : operand.is_written ? scratch(wanted)
                                                         : converted(operand.held, wanted);
    }
    dnnl::stream stream(engine());
    dnnl::primitive(plan.get()).execute(stream, arguments);
    stream.wait();
    for (const Operand& operand : operands) {
      if (operand.is_written && arguments[operand.argument] != operand.held)
        copy(arguments[operand.argument], operand.held, operand.adds);
    }
  }

 private:
  mutable std::vector<memory> kept_;
};

}  // namespace consistency::adapters::onednn
