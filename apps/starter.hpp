#pragma once

#include "libconsistency/spec/spec.hpp"

// What `init OP --source`, `--plugin` and `--python` write.
namespace consistency::app {

struct Starter {
  std::string file;
  std::string code;
  std::string context;  ///< In JSON.
  std::string next_step;
};

/// `kind` is source, plugin or python. `spec` is the operator's example.
Starter starter_for(const std::string& kind, const Spec& spec);

}  // namespace consistency::app
