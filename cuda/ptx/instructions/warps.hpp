#pragma once

#include "cuda/ptx/instruction.hpp"

namespace consistency::cuda::ptx {

/// `bar.warp.sync`
void sync_warp(Instruction& in);

/// Adds `action` as a step that all 32 lanes must take together, as `.sync.aligned` demands.
void then_as_one(Instruction& in, Action action);

}  // namespace consistency::cuda::ptx
