#pragma once

#include "libconsistency/eval/bound_inputs.hpp"
#include "libconsistency/power/fault.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency::power {

/// A simulated correct kernel, into which faults can be planted. It runs the references, and rounds
/// each node's results to the storage type. A FaultTrial makes one for a context's precision and
/// one seed's inputs, and it holds the fault-free tensors.
class IdealKernel {
 public:
  enum class Spread {
    none,        ///< Every node reads fault-free inputs.
    downstream,  ///< Later nodes read what the fault left.
  };

  /// `seed` picks the update that is lost.
  IdealKernel(BoundInputs inputs, Seed seed);

  const BoundInputs& inputs() const { return inputs_; }
  /// Every tensor of the training pass, without any fault.
  const Tensors& fault_free() const { return fault_free_; }
  /// The tensors with `planted` applied. An unchanged tensor is the same pointer as in
  /// `fault_free()`.
  Tensors with_fault(const PlantedFault& planted, Spread spread) const;

 private:
  /// The step's results, before they are rounded to the storage type.
  template <class N>
  Tensors evaluate(const Step& step, const Tensors& reads, const N& zero) const;
  /// These two give null where the fault has nothing to work on.
  SharedTensor miscomputed(Fault fault, const Step& step, TensorId id, const Tensors& reads) const;
  SharedTensor miswritten(const PlantedFault& planted, const Step& step, TensorId id,
                          const Tensors& reads, const Tensor& exact) const;

  BoundInputs inputs_;
  Seed seed_;
  std::vector<DType> dtypes_;
  Tensors exact_;
  Tensors fault_free_;
};

}  // namespace consistency::power
