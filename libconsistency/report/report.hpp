#pragma once

#include "libconsistency/report/tally.hpp"

// The one result model. Each format has a printer that reads it.
namespace consistency {

struct ContextReport {
  std::string name;     ///< "gpu:f32", as asked for.
  std::string backend;  ///< What really ran: "cuda-sim".
  DType dtype;
  DType accumulate;
  bool tf32;
  bool ran;
  std::string detail;  ///< What it ran on, or why it did not.
  Names missing = {};  ///< Results that it does not give.
  Names notes = {};
};

/// Why something was not tested.
struct Problem {
  bool is_bad_input;
  std::string message;
};

/// The outcome of one case of one spec.
struct CaseReport {
  std::string file;
  std::string name = {};
  std::string op = {};  ///< Or "graph".
  std::optional<std::size_t> matrix_index = {};
  std::string matrix_cell = {};
  std::string command = {};  ///< Reproduces the case once `--seed N` is added.
  std::string tolerance = {};
  bool edges = false;
  std::vector<ContextReport> contexts = {};
  Seed first_seed = 0;  ///< The seeds that ran follow on from this one.
  int repeats = 1;
  Tally tally = {};
  std::vector<Problem> problems = {};
};

/// The values are the exit codes.
enum class Status { pass = 0, fail = 1, bad_input = 2, could_not_test = 3 };

/// Where several apply, bad input wins, then a failure.
Status status_of(std::span<const CaseReport> cases);

/// "pass", "fail" or "error".
std::string_view verdict_of(Status status);

/// Over all cases, each seed counted once.
struct SeedCount {
  std::uint64_t run = 0;
  std::vector<Seed> failing;
};

SeedCount count_seeds(std::span<const CaseReport> cases);

/// A failure with the case that it belongs to.
struct Finding {
  const CaseReport* in;
  const Failure* failure;

  std::string command() const;
};

/// Every failure, worst first.
std::vector<Finding> findings_of(std::span<const CaseReport> cases);

std::string text_report(std::span<const CaseReport> cases, bool colour);
std::string json_report(std::span<const CaseReport> cases);

}  // namespace consistency
