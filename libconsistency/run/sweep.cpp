#include "libconsistency/run/sweep.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <mutex>
#include <thread>
#include <variant>

#include "libconsistency/run/checker.hpp"
#include "libconsistency/run/contexts.hpp"

namespace consistency {
namespace {

using SeedResult = std::variant<Tally, Problem>;

template <class Action>
SeedResult or_problem(Action action) {
  try {
    return action();
  } catch (const BadInput& error) {
    return Problem{true, error.what()};
  } catch (const CannotTest& error) {
    return Problem{false, error.what()};
  } catch (const std::bad_alloc&) {
    return Problem{false, "there is not enough memory. Use smaller shapes, or fewer --jobs."};
  }
}

/// Hands out seeds, and folds their results into the report in seed order.
class SeedQueue {
 public:
  SeedQueue(const SweepOptions& options, CaseReport& report) : options_(options), report_(report) {}

  std::optional<Seed> take() {
    const std::scoped_lock lock(mutex_);
    const bool interrupted = options_.interrupted != nullptr && *options_.interrupted;
    if (stopped_ || interrupted || taken_ == options_.seed_count) return {};
    return options_.first_seed + taken_++;
  }

  void finish(Seed seed, SeedResult result) {
    const std::scoped_lock lock(mutex_);
    waiting_.emplace(seed, std::move(result));
    while (!stopped_ && !waiting_.empty() &&
           waiting_.begin()->first == options_.first_seed + report_.tally.runs) {
      SeedResult next = std::move(waiting_.extract(waiting_.begin()).mapped());
      if (Tally* const tally = std::get_if<Tally>(&next)) {
        stopped_ = options_.fail_fast && !tally->failing.empty();
        report_.tally.merge(std::move(*tally));
      } else {
        stopped_ = true;
        report_.problems.push_back(std::get<Problem>(next));
      }
    }
  }

  /// A crash on one seed can leave an earlier one, still running, unable to test.
  void keep_late_failures() {
    for (auto& [seed, result] : waiting_) {
      Tally* const tally = std::get_if<Tally>(&result);
      if (tally == nullptr || report_.problems.empty() || report_.problems.back().is_bad_input)
        continue;
      report_.tally.merge({.failing = tally->failing, .failures = std::move(tally->failures)});
    }
  }

  bool was_cut_short() const { return !stopped_ && report_.tally.runs < options_.seed_count; }

 private:
  const SweepOptions& options_;
  CaseReport& report_;
  std::mutex mutex_;
  std::uint64_t taken_ = 0;
  std::map<Seed, SeedResult> waiting_;
  bool stopped_ = false;
};

void check_size(const Spec& spec) {
  const double memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  double bytes = 0;
  for (const TensorInfo& tensor : spec.program.tensors)
    bytes += sizeof(double) * static_cast<double>(element_count(tensor.shape));
  if (bytes <= memory) return;
  Place{spec.draws.front().place.file, spec.draws.front().place.line, "inputs"}.fail(fmt::format(
      "the tensors need at least {:.0f} GB, and this machine has {:.0f} GB. Use smaller shapes.",
      bytes / 1e9, memory / 1e9));
}

void check_seeds(const Spec& spec, const SweepOptions& options) {
  if (!spec.seed_fixed_by || (options.seed_count == 1 && options.first_seed == spec.seed)) return;
  spec.seed_fixed_by->fail(
      fmt::format("this was recorded on the inputs of seed {0}, and cannot be judged on "
                  "another's. Run it with --seed {0}.",
                  spec.seed.value_or(0)));
}

void run_seeds(const Spec& spec, const Catalogue& catalogue, const std::vector<int>& contexts,
               const SweepOptions& options, CaseReport& report) {
  SeedQueue queue(options, report);
  const auto work = [&] {
    std::optional<Checker> checker;
    while (const std::optional<Seed> seed = queue.take()) {
      queue.finish(*seed, or_problem([&] {
        if (spec.resized)
          return Checker(spec.resized(*seed), catalogue, contexts, options.repeats).check(*seed);
        if (!checker) checker.emplace(spec, catalogue, contexts, options.repeats);
        return checker->check(*seed);
      }));
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min<std::uint64_t>(options.jobs, options.seed_count))
      helpers.emplace_back(work);
    work();
  }
  queue.keep_late_failures();
  for (const auto& [context, id] : report.tally.missing)
    report.contexts[context].missing.push_back(spec.program.tensors[id].name);
  if (queue.was_cut_short()) {
    report.problems.push_back({false, fmt::format("interrupted after {} of {}.", report.tally.runs,
                                                  counted(options.seed_count, "seed"))});
  } else if (report.problems.empty() && report.tally.decided == 0) {
    report.problems.push_back({false,
                               "nothing could be decided for some context: each of its tensors is "
                               "empty, missing or undecidable."});
  }
}

}  // namespace

CaseReport sweep(const Spec& spec, const Catalogue& catalogue, const SweepOptions& options) {
  CaseReport report{.file = "",
                    .name = spec.name,
                    .op = spec.program.is_graph ? "graph" : spec.program.nodes.front().op->name,
                    .matrix_cell = spec.matrix_cell,
                    .tolerance = spec.tolerance.name,
                    .edges = spec.edges,
                    .first_seed = options.first_seed,
                    .repeats = options.repeats};
  const SeedResult result = or_problem([&] {
    check_size(spec);
    check_seeds(spec, options);
    const std::vector<int> contexts = survey_contexts(spec, catalogue, report);
    if (contexts.size() >= (spec.tolerance.is_derived() ? 1 : 2)) {
      run_seeds(spec, catalogue, contexts, options, report);
    } else if (report.problems.empty()) {
      throw CannotTest("too few contexts can run here to compare anything.");
    }
    return Tally();
  });
  if (const Problem* const problem = std::get_if<Problem>(&result))
    report.problems.push_back(*problem);
  return report;
}

void check_runnable(const Spec& spec) {
  check_size(spec);
  for (const Context& context : spec.contexts)
    own_sources(spec, context.precision, spec.seed.value_or(0));
}

}  // namespace consistency
