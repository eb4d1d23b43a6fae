#pragma once

#include "libconsistency/backend/kernel.hpp"

namespace consistency::ops::norm {

namespace port {
enum : int { data, weight, bias, running_mean, running_var };
}

namespace result {
enum : int { output, mean, rstd, running_mean = mean, running_var = rstd };
}

enum class Kind { layer, rms, group, batch };

/// The data as [samples, channels, places]. Each "set" of its elements has its own statistics, and
/// each channel its own weight and bias.
struct Geometry {
  Kind kind;
  Index samples, channels, places;
  Index sets;
  Index length;  ///< The number of elements in a set.
  double eps;
  double momentum = 0;

  /// Throws OperandError where the node's shapes do not fit together.
  explicit Geometry(const Node& node);

  constexpr Index elements() const { return samples * channels * places; }
  constexpr Index channel_of(Index i) const { return i / places % channels; }
  constexpr Index set_of(Index i) const { return kind == Kind::batch ? channel_of(i) : i / length; }
  constexpr Index in_channel(Index channel, Index k) const {
    return (k / places * channels + channel) * places + k % places;
  }
  constexpr Index in_set(Index set, Index k) const {
    return kind == Kind::batch ? in_channel(set, k) : set * length + k;
  }
};

namespace saved {
enum : int { mean, rstd };
}

/// Both kernels keep each set's statistics for the backward call, in the type that they compute in.
inline Contract saves_statistics(const Geometry& g, DType dtype) {
  return {{{"saved mean", g.sets, dtype, Buffer::Use::saved},
           {"saved rstd", g.sets, dtype, Buffer::Use::saved}}};
}

}  // namespace consistency::ops::norm
