#pragma once

#include <unordered_map>
#include <vector>

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/core/shape.hpp"
#include "libconsistency/numbers/ambiguity.hpp"

namespace consistency::reference {

/// A true value, and how far from it a correct kernel may be before its final store.
struct Estimate {
  double value = 0;
  double residual = 0;  ///< What the true value has beyond a double's digits.
  double sigma = 0;
  Alternatives<double> alternatives = {};
};

/// An estimate for each element of a tensor, in 12 bytes each unless the tensor is f64. While it
/// has few of a large tensor's elements, it holds only those.
class EstimateTable {
 public:
  EstimateTable(Index size, DType dtype);

  Estimate at(Index i) const;
  void set(Index i, const Estimate& estimate);

 private:
  struct Fine {
    double residual, sigma;
  };

  void spread_out();

  Index size_;
  bool is_fine_;
  std::unordered_map<Index, Estimate> few_;
  std::vector<double> values_;               ///< Empty while `few_` serves.
  std::vector<Fine> fine_;                   ///< For f64.
  std::vector<std::uint32_t> short_sigmas_;  ///< Otherwise: a double's high half, rounded up.
  std::vector<std::uint32_t>
      alternative_numbers_;  ///< From 1; empty until some element has alternatives.
  std::vector<Alternatives<double>> alternatives_;
};

}  // namespace consistency::reference
