#pragma once

#include "libconsistency/spec/spec.hpp"

// A C function knows only what its "args" tell it. Varying anything else would fail a kernel for
// what it could not have known.
namespace consistency::hunt {

/// Whether every context can tell the shapes of `after` from those of `before`.
bool is_told_of_change(const Spec& before, const Spec& after);

/// Whether a context has this size as an argument, a macro, a template argument or a buffer's size.
bool is_written_in(const Spec& spec, Index size);

/// Whether some context would get the tensor in this layout, and none would misread it for lack of
/// a stride.
bool can_be_laid_out(const Spec& spec, const TensorInfo& tensor, Layout layout);

}  // namespace consistency::hunt
