#pragma once

#include "libconsistency/report/hunt_record.hpp"
#include "libconsistency/report/sweep_summary.hpp"

// The one result model. Each format has a printer that reads it.
namespace consistency {

/// What a report says about one context of a case.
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
  enum class Kind { bad_input, cannot_test, undecided, interrupted };

  Kind kind;
  std::string message;

  bool operator==(const Problem&) const = default;
};

std::string_view name_of(Problem::Kind kind);

/// A failure that the spec says is known.
struct KnownFailure {
  std::string reason;
  bool is_strict;  ///< The case fails where no seed shows it.
};

/// One of the parts that a run was split into.
struct Shard {
  std::uint64_t index = 0;
  std::uint64_t count = 1;
  std::string digest = {};  ///< A hash of all that the shards of one case must agree on.
  std::uint64_t seeds = 0;  ///< How many of the case's seeds this shard was given.
  bool fail_fast = false;
};

/// The result of one case: its contexts, a summary of its seeds, and whatever could not be tested.
/// `sweep` or `read_report` makes it. Every report format is printed from a list of these.
struct CaseReport {
  std::string file;
  std::string name = {};
  std::string op = {};  ///< Or "graph".
  std::optional<std::size_t> matrix_index = {};
  std::string matrix_cell = {};
  std::string command = {};  ///< Reproduces the case once `--seed N` is added.
  std::string tolerance = {};
  bool edges = false;
  bool strict = false;
  Index sample = 0;       ///< As `--sample`, or zero.
  Names attributes = {};  ///< Empty where each seed draws its sizes. Its failures then have them.
  std::vector<ContextReport> contexts = {};
  Seed first_seed = 0;  ///< The seeds that ran follow on from this one.
  int repeats = 1;
  SweepSummary summary = {};
  std::vector<Problem> problems = {};
  std::vector<KnownFailure> known_failures = {};
  std::string resume = {};  ///< After an interruption, the command that runs the rest.
  std::optional<Shard> shard = {};
  std::optional<Suggestion> suggestion = {};
  std::optional<HuntRecord> hunt = {};
  std::optional<Trigger> trigger = {};  ///< Where it is the smallest case of a hunt's finding.

  bool has(Problem::Kind kind) const;
  /// The default freedoms without which some seed of a context would have failed.
  Freedoms needed_by(int context) const;
  /// Whether it is in a shard that got none of its seeds.
  bool is_idle() const { return shard && shard->seeds == 0 && problems.empty(); }
  /// The known failures that no seed showed. Empty for a shard, which sees only some of the seeds.
  std::vector<KnownFailure> absent_failures() const;
  /// Adds a problem if seeds ran, but none of them could have failed, or under derived bounds or
  /// `strict` none could have failed on some tensor.
  void require_a_decision();
};

/// The values are the exit codes.
enum class Status { pass = 0, fail = 1, bad_input = 2, could_not_test = 3 };

/// Where several apply, bad input wins, then a failure.
Status status_of(std::span<const CaseReport> cases);

/// "pass", "fail" or "error".
std::string_view verdict_of(Status status);

/// Seed counts over several cases. A seed that ran in more than one case counts once.
struct SeedCount {
  std::uint64_t run = 0;
  /// A lower bound, where several cases each fail on more seeds than are listed.
  std::uint64_t failed = 0;
  std::vector<Seed> failing;  ///< The first ones.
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

/// The worst defect or, if there is none, the worst other failure.
std::optional<Finding> gravest_finding(std::span<const CaseReport> cases);

/// Splits `cases` into groups of neighbours that come from the same file.
std::vector<std::span<const CaseReport>> by_file(std::span<const CaseReport> cases);

/// "conv2d [attrs.stride=2]". The same in every run.
std::string title_of(const CaseReport& report);

/// "seed 7" or "seeds 0..100".
std::string range_text(Seed first, std::uint64_t count);

/// "forward only on ctx 1", or "some gradients not compared on ctx 1". Empty where all were.
std::string gradient_gaps(std::span<const CaseReport> cases);
/// "PASS", "FAIL" or "NOT TESTED".
std::string status_word(Status status);

std::string text_report(std::span<const CaseReport> cases, bool colour);
/// The text report followed by its problems, for a reader who does not see standard error.
std::string text_with_problems(std::span<const CaseReport> cases);
std::string json_report(std::span<const CaseReport> cases);
std::string junit_report(std::span<const CaseReport> cases);
std::string html_report(std::span<const CaseReport> cases);
/// The text report, then an annotation for each case that did not pass.
std::string github_report(std::span<const CaseReport> cases);

inline constexpr int report_version = 1;

/// Reads what `json_report` wrote, except suggestions. Throws BadInput with the place in `file`.
std::vector<CaseReport> read_report(std::string_view text, const std::string& file);

}  // namespace consistency
