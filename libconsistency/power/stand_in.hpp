#pragma once

#include "libconsistency/compare/basis.hpp"
#include "libconsistency/power/fault.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency::power {

/// A perfect kernel of one precision, into which a fault can be planted: the references, with each
/// node's results rounded to the storage type.
class StandIn {
 public:
  enum class Spread {
    none,        ///< Every node reads honest inputs.
    downstream,  ///< Later nodes read what the fault left.
  };

  /// `seed` picks the update that is lost.
  StandIn(Basis basis, Seed seed);

  const Basis& basis() const { return basis_; }
  /// Every tensor of the training pass.
  const Tensors& honest() const { return honest_; }
  /// The same, with the very same pointer wherever the fault changes no value.
  Tensors with(const Plant& plant, Spread spread) const;

 private:
  /// What the step writes, before it is stored.
  Tensors evaluate(const Step& step, const Tensors& inputs) const;
  /// These two give null where the fault has nothing to work on.
  SharedTensor sabotaged(Fault fault, const Step& step, TensorId id, const Tensors& inputs) const;
  SharedTensor miswritten(const Plant& plant, const Step& step, TensorId id, const Tensors& inputs,
                          const Tensor& exact) const;

  Basis basis_;
  Seed seed_;
  std::vector<DType> dtypes_;
  Tensors exact_;
  Tensors honest_;
};

}  // namespace consistency::power
