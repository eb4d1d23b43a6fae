#pragma once

#include <stdexcept>

#include "libconsistency/core/shape.hpp"

// A mismatch is returned as a value, never thrown. These exceptions are for a check that could not
// be carried out, and the type decides the exit code.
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

/// The user's own kernel does not compile. Skipping that context would only hide the mistake.
class DoesNotCompile : public CannotTest {
 public:
  using CannotTest::CannotTest;
};

/// A kernel crashed, hung, or was stopped by its device or the simulator.
class KernelFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  std::string guard = "crashed";
  std::string tensor = {};  ///< With `location`, the element at fault, if there is one.
  Shape location = {};
};

}  // namespace consistency
