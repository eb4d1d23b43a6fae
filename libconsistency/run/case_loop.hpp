#pragma once

#include "libconsistency/run/sweep.hpp"
#include "libconsistency/spec/read.hpp"

namespace consistency {

/// One case, and its place in its file.
struct Case {
  const std::string& file;
  const Spec& spec;
  std::size_t index;
  std::size_t count;  ///< The number of cases in the file.
};

/// Runs the cases of spec files in order, and gathers their reports. The command line and the
/// public C++ API each make one, and customise it through the callbacks.
class CaseLoop {
 public:
  /// `program` and `overrides` go into the command that reproduces a failure.
  CaseLoop(const Catalogue& catalogue, std::string program, const Overrides& overrides)
      : catalogue_(catalogue), program_(std::move(program)), overrides_(overrides) {}

  /// The options for a case, or nothing to skip it. May throw BadInput.
  std::function<std::optional<SweepOptions>(const Case&)> options_for = nullptr;
  /// May add to a case's report, once it has run.
  std::function<void(const Case&, const SweepOptions&, CaseReport&)> complete = nullptr;
  /// Sees every report, also that of a file which could not be read.
  std::function<void(CaseReport&)> on_report = nullptr;

  std::vector<CaseReport> reports = {};
  bool is_over = false;  ///< After an interruption, or a failure under `fail_fast`.
  bool is_cut_short = false;

  /// What cannot be read or run becomes a report with a problem, and is not thrown.
  void run_file(const std::string& file, const std::function<std::vector<Spec>()>& read);
  /// As Sweep::cut_short. It adds the report of the case or the file in hand.
  void cut_short();

 private:
  struct Running {
    const Case& one;
    const SweepOptions& options;
    Sweep& sweep;
  };

  void run_case(const Case& one, std::unique_lock<std::mutex>& lock);
  void finish_case(const Running& running, CaseReport report);
  void add(CaseReport report);

  const Catalogue& catalogue_;
  std::string program_;
  const Overrides& overrides_;
  std::mutex mutex_;  ///< Held except while a file is read or a case runs.
  std::string file_;
  const Running* running_ = nullptr;
};

/// Sets the report's file and case number, and the shell command that runs that case alone.
void place_in_file(CaseReport& report, const std::string& file, std::size_t index,
                   const std::string& program, const Overrides& overrides);

}  // namespace consistency
