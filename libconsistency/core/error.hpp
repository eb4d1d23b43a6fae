#pragma once

#include <stdexcept>

// A mismatch is a value. These exceptions are for "could not", one for each exit code.
namespace consistency {

/// The arguments, the spec or a file that it names is wrong.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A context cannot run here: no device, no such operator, no memory.
class CannotTest : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A kernel crashed, hung or was refused by its device.
class KernelFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace consistency
