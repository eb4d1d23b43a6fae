#pragma once

#include <nlohmann/json.hpp>

#include "tests/support/scratch.hpp"

namespace consistency::test {

/// A scratch folder with a spec that passes, and one whose rounding fails on some seeds.
class Command : public Scratch {
 protected:
  /// Each lacks its closing brace, for more keys to follow.
  static inline const std::string passing =
      R"({"op": "relu", "inputs": {"data": [9]}, "contexts": ["cpu:f32"])";
  static inline const std::string flaky =
      R"({"op": "linear", "inputs": {"data": [2, 40], "weight": [3, 40]},
      "contexts": ["cpu:f64", "cpu:f32"], "tolerance": {"rtol": 3e-6, "atol": 0})";

  Command() {
    write("pass.json", passing + "}");
    write("flaky.json", flaky + "}");
  }

  Finished tool(const std::string& arguments) const {
    return shell("consistency-check " + arguments);
  }
  nlohmann::json report_of(const std::string& command) const {
    return nlohmann::json::parse(shell(command + " --format json").out);
  }
  /// What a shell command shows on a terminal. It must hold no single quote.
  std::string on_terminal(const std::string& command, const std::string& environment = "") const {
    return shell("TERM=xterm " + environment + " script -qec '" + command + "' /dev/null").out;
  }
};

}  // namespace consistency::test
