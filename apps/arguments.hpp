#pragma once

#include <optional>
#include <variant>

#include "libconsistency/spec/read.hpp"

namespace consistency::app {

struct SeedRange {
  Seed first;
  std::uint64_t count;
};

/// What every command that runs specs takes.
struct RunArguments {
  Names specs;
  Overrides overrides;
  std::optional<SeedRange> seeds;  ///< From the command line or the environment.
  std::optional<std::size_t> matrix_case;
  bool json = false;
  unsigned jobs = 1;
};

struct PowerArguments : RunArguments {};

struct CheckArguments : RunArguments {
  std::string program;
  std::optional<std::string> report;
  int repeats = 1;
  bool fail_fast = false;
  bool require_gpu = false;
};

struct ValidateArguments {
  Names specs;
  Overrides overrides;
};

struct InitArguments {
  std::string op;
  std::string starter;  ///< source, plugin or python; empty for a spec alone.
};

struct OpsArguments {
  Names ops;
};

struct ContextsArguments {};

/// --help or --version, which leave only this to print.
struct Message {
  std::string text;
};

using Arguments = std::variant<Message, CheckArguments, PowerArguments, ValidateArguments,
                               InitArguments, OpsArguments, ContextsArguments>;

/// Throws BadInput.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace consistency::app
