#pragma once

#include <cstddef>
#include <string>

namespace consistency::cuda::runtime {

/// The PTX in one of nvcc's fat binaries that a device of this architecture would compile: the
/// latest that is not later than it. Throws CannotTest where there is none.
std::string ptx_in(const std::byte* fatbin, int architecture);

}  // namespace consistency::cuda::runtime
