#pragma once

#include <optional>
#include <variant>

#include <chrono>
#include "libconsistency/report/report.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency::app {

struct SeedRange {
  Seed first;
  std::uint64_t count;
};

enum class Format { text, json, junit, github };

/// Where a report goes.
struct Outputs {
  Format format = Format::text;
  Names files = {};
  bool is_quiet = false;  ///< Standard output gets the failing seeds alone.
};

/// What every command that runs specs takes.
struct RunArguments {
  Names specs;
  Overrides overrides;
  std::optional<SeedRange> seeds;  ///< From the command line or the environment.
  std::optional<std::size_t> matrix_case;
  unsigned jobs = 1;
};

struct PowerArguments : RunArguments {
  bool json = false;
};

/// What the commands that look for a failure take.
struct SearchArguments : RunArguments {
  std::optional<std::chrono::duration<double>> duration;
  int repeats = 1;
};

struct ShrinkArguments : SearchArguments {};

struct HuntArguments : SearchArguments {
  std::string program;
  Outputs outputs;
  Names skipped;
  std::optional<std::uint64_t> trials;
  std::optional<std::string> save;
  bool is_large = false;
};

/// What a report shows of a KernelBench solution, in place of the spec that was written for it.
struct ModuleRun {
  std::string file, command;
  std::string definition;  ///< The problem's text and the options, which its spec does not show.
};

struct CheckArguments : SearchArguments {
  std::string program;
  Outputs outputs;
  Names filters;
  std::optional<Shard> shard;
  std::optional<std::string> save;
  std::optional<double> flake_rate;
  bool is_open_ended = false;  ///< The seeds go on from the first for as long as there is time.
  bool suggests_tolerance = false;
  bool fail_fast = false;
  bool strict = false;
  bool require_gpu = false;
  bool is_for_bisect = false;
  /// Set by `module`, whose spec is a temporary file.
  std::optional<ModuleRun> module;
};

struct ModuleArguments {
  CheckArguments check;
  std::string problem, solution;
  Names options;  ///< Those that say how to build the spec, as they were given.
};

struct SimulateArguments {
  Names command;
  std::string arch;
  Names waivers;
  std::optional<Seed> seed;
};

/// For the Python package, which keeps one program and its workers for many checks.
struct ServeArguments {};

struct MergeArguments {
  Names reports;
  Outputs outputs{Format::json};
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
  std::string format = "text";
};

struct ContextsArguments {};
struct SchemaArguments {};

/// The text to print for --help or --version, in place of running a command.
struct Message {
  std::string text;
};

using Arguments =
    std::variant<Message, CheckArguments, PowerArguments, HuntArguments, ShrinkArguments,
                 MergeArguments, ValidateArguments, InitArguments, OpsArguments, ContextsArguments,
                 SchemaArguments, ModuleArguments, ServeArguments, SimulateArguments>;

/// Whether --bisect is given. It is read separately, since it must work even if parsing fails.
bool is_for_bisect(int argc, const char* const* argv);

/// Throws BadInput.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace consistency::app
