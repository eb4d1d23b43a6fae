#pragma once

#include "libconsistency/eval/bound_inputs.hpp"
#include "libconsistency/power/fault.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency::power {

/// A perfect kernel of one precision, into which a fault can be planted: the references, with each
/// node's results rounded to the storage type.
class IdealKernel {
 public:
  enum class Spread {
    none,        ///< Every node reads honest inputs.
    downstream,  ///< Later nodes read what the fault left.
  };

  /// `seed` picks the update that is lost.
  IdealKernel(BoundInputs inputs, Seed seed);

  const BoundInputs& inputs() const { return inputs_; }
  /// Every tensor of the training pass.
  const Tensors& honest() const { return honest_; }
  /// The same, with the very same pointer wherever the fault changes no value.
  Tensors with(const PlantedFault& plant, Spread spread) const;

 private:
  /// What the step writes, before it is stored.
  template <class N>
  Tensors evaluate(const Step& step, const Tensors& reads, const N& zero) const;
  /// These two give null where the fault has nothing to work on.
  SharedTensor miscomputed(Fault fault, const Step& step, TensorId id, const Tensors& reads) const;
  SharedTensor miswritten(const PlantedFault& plant, const Step& step, TensorId id,
                          const Tensors& reads, const Tensor& exact) const;

  BoundInputs inputs_;
  Seed seed_;
  std::vector<DType> dtypes_;
  Tensors exact_;
  Tensors honest_;
};

}  // namespace consistency::power
