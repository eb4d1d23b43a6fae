#pragma once

#include "libconsistency/core/dtype.hpp"
#include "libconsistency/spec/spec.hpp"

namespace consistency {

/// Every source tensor for one seed, before any rounding.
Tensors draw_sources(const Spec& spec, Seed seed);

/// What one source tensor is rounded to for a context: a format, and a dtype to store it in.
struct SourceFormat {
  FloatFormat format;
  DType dtype;  ///< Holds every value of the format.

  bool operator==(const SourceFormat&) const = default;
};

/// One for each of the spec's draws.
using SourceFormats = std::vector<SourceFormat>;

SourceFormats source_formats(const Spec& spec, const Precision& precision);

/// As `draw_sources` and then `with_edges`, for runs that all have these formats. What it can, it
/// rounds as it draws, which saves memory.
Tensors draw_sources_for(const Spec& spec, const SourceFormats& formats, Seed seed);

/// For each source, the values that both `a` and `b` can store.
SourceFormats common_formats(const SourceFormats& a, const SourceFormats& b);

/// Turns the drawn inputs into edge cases for `formats`. Does nothing unless the spec has `edges`.
Tensors with_edges(const Spec& spec, Tensors drawn, const SourceFormats& formats, Seed seed);

/// A context's source tensors for one seed, rounded for that context alone and not for a pair.
Tensors own_sources(const Spec& spec, const Precision& precision, Seed seed);

/// The draws, each rounded once. Throws BadInput for values that an operator refuses.
Tensors round_sources(const Spec& spec, const Tensors& drawn, const SourceFormats& formats);

}  // namespace consistency
