#pragma once

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

/// Every source tensor for one seed, before any rounding.
Tensors draw_sources(const Spec& spec, Seed seed);

/// The values that a context is to get for one source.
struct SourceFormat {
  FloatFormat format;
  DType dtype;  ///< Holds every value of the format.

  bool operator==(const SourceFormat&) const = default;
};

/// One for each of the spec's draws.
using SourceFormats = std::vector<SourceFormat>;

SourceFormats source_formats(const Spec& spec, const Precision& precision);

/// What both can store.
SourceFormats common_formats(const SourceFormats& a, const SourceFormats& b);

/// The draws as `--edges` has them, awkward in these formats. Unchanged for a spec without it.
Tensors with_edges(const Spec& spec, Tensors drawn, const SourceFormats& formats, Seed seed);

/// What one context gets for a seed when no other has a say.
Tensors own_sources(const Spec& spec, const Precision& precision, Seed seed);

/// The draws, each rounded once. Throws BadInput for values that an operator refuses.
Tensors round_sources(const Spec& spec, const Tensors& drawn, const SourceFormats& formats);

}  // namespace consistency
