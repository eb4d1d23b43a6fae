#pragma once

#include "libconsistency/io/memory_limit.hpp"  // For usable_memory.
#include "libconsistency/spec/spec.hpp"

namespace consistency {

/// The most that one seed in flight should take, even if it fails and must be explained. What a
/// user's kernel or a library allocates for itself is not counted.
std::uint64_t estimated_bytes(const Spec& spec);

/// Throws BadInput where one seed would take more than `limit` bytes.
void require_memory(const Spec& spec, std::uint64_t limit);

}  // namespace consistency
