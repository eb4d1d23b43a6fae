#pragma once

#include <filesystem>

#include "libconsistency/backend/kernel.hpp"
#include "libconsistency/io/json.hpp"

namespace consistency {

/// How to build and call a kernel that lives outside this program. The spec reader makes one from a
/// context's keys, or from a custom operator's "reference". It holds the file, the functions with
/// their arguments, the build options and the buffers.
struct Binding {
  struct Argument {
    std::string text;  ///< A name, or arithmetic.
    Place place;
    int opens = 0, closes = 0;  ///< The structs that start and end with it.
  };

  struct Function {
    std::string call;
    std::optional<std::vector<Argument>> args = {};
    /// For a `__global__` function: three sizes of the grid, three of the block, and the bytes of
    /// shared memory.
    std::vector<Argument> launch = {};
  };

  struct Workspace {
    std::string name;
    Shape shape;
    DType dtype;
    std::optional<double> fill;
    std::vector<Argument> sizes = {};  ///< As the spec writes the shape.
  };

  std::filesystem::path folder = {};  ///< The spec's, from which relative paths start.
  std::filesystem::path file = {};
  std::optional<Function> setup = {}, forward = {}, backward = {};

  Names include = {};
  Names defines = {};  ///< "NAME=VALUE"
  Names flags = {};
  std::string device = {};
  std::string arch = {};  ///< Of the simulated device.
  Names waivers = {};     ///< "GUARD@FILE:LINE"
  std::string framework = {};
  std::string interpreter = {};
  std::string isa = {};
  double timeout = 120;  ///< Seconds, for one call.

  std::vector<Workspace> buffers = {};
  Contract contract = {};
  bool shapes_may_vary = false;  ///< The results' shapes are a guess, so others are no defect.
  /// The attributes that the spec states, and whether it wrote each as a list.
  std::map<std::string, bool> stated_attributes = {};
};

}  // namespace consistency
