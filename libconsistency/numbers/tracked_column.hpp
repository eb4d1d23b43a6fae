#pragma once

#include "libconsistency/numbers/tracked.hpp"

namespace consistency::reference {

/// Adds the rounding of the store between two nodes, and packs each number: a detailed one takes
/// 44 bytes here against over 200 at hand.
template <class Real, bool Detailed>
class Column<Tracked<Real, Detailed>> {
 public:
  using Number = Tracked<Real, Detailed>;

  Column(Index size, DType dtype)
      : dtype_(dtype), estimates_(size, dtype), details_(Detailed ? size : 0) {}

  Number at(Index i, const Number& zero) const;
  void set(Index i, const Number& computed, double addend);

 private:
  struct PackedDetail {
    std::array<std::int8_t, 16> samples;
    float sample_scale;  ///< In standard deviations.
    BF16 entry, gain;
    int gain_step;
    bool from_underflow;
  };

  DType dtype_;
  EstimateTable estimates_;
  std::vector<PackedDetail> details_;
};

}  // namespace consistency::reference
