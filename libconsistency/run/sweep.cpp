#include "libconsistency/run/sweep.hpp"

#include <fmt/format.h>

#include <thread>

#include "libconsistency/core/parallel.hpp"
#include "libconsistency/run/checker.hpp"
#include "libconsistency/run/seed_queue.hpp"

namespace consistency {
namespace {

void check_seeds(const Spec& spec, const SweepOptions& options) {
  if (!spec.seed_fixed_by || (options.seed_count == 1 && options.first_seed == spec.seed)) return;
  spec.seed_fixed_by->fail(
      fmt::format("this was recorded on the inputs of seed {0}, and cannot be judged on "
                  "another's. Run it with --seed {0}.",
                  spec.seed.value_or(0)));
}

/// One thread of a sweep.
class Sweeper {
 public:
  Sweeper(const Spec& spec, const Catalogue& catalogue, const std::vector<int>& contexts,
          const SweepOptions& options, Activity* activity)
      : spec_(spec),
        catalogue_(catalogue),
        contexts_(contexts),
        options_(options),
        activity_(activity) {}

  /// Runs batches until the queue is empty. Their size adapts, to be large enough that locking the
  /// queue costs little, and small enough to interrupt promptly.
  void drain(SeedQueue& queue) {
    constexpr std::uint64_t largest_batch = 256;
    constexpr std::chrono::milliseconds long_enough{2};
    std::uint64_t size = 1;
    while (std::optional<SeedQueue::Batch> batch = queue.take(size)) {
      const Clock::time_point start = Clock::now();
      SweepSummary& summary = batch->summary;
      batch->problem = problem_in([&] {
        while (summary.runs < batch->count && !(options_.fail_fast && summary.failed > 0))
          summary.add(check(batch->first + summary.runs));
      });
      queue.finish(std::move(*batch));
      size =
          Clock::now() - start < long_enough ? std::min(2 * size, largest_batch) : (size + 1) / 2;
    }
  }

 private:
  SeedResult check(Seed seed) {
    if (spec_.draws_sizes()) {
      const Spec resized = spec_.resized(seed);
      require_memory(resized, spec_.memory_limit);
      return Checker(resized, catalogue_, contexts_, options_.repeats, options_.extras, activity_)
          .check(seed);
    }
    if (!checker_)
      checker_.emplace(spec_, catalogue_, contexts_, options_.repeats, options_.extras, activity_);
    return checker_->check(seed);
  }

  const Spec& spec_;
  const Catalogue& catalogue_;
  const std::vector<int>& contexts_;
  const SweepOptions& options_;
  Activity* activity_;
  std::optional<Checker> checker_;
};

void report_owed(const Spec& spec, CaseReport& report) {
  std::map<int, Names> by_context;
  for (const auto& [context, id] : report.summary.owed)
    by_context[context].push_back(spec.program.tensors[id].name);
  for (const auto& [context, names] : by_context) {
    const char* const remedy =
        names.back().ends_with(".grad")
            ? R"(Keep the autograd graph or return it from "backward", or set its "grad_req" to "null".)"
            : R"(Return it, or take it out of "outputs".)";
    report.problems.push_back({Problem::Kind::cannot_test,
                               fmt::format("{} gave no {}, so that was not compared. {}",
                                           context_text(context), listed_briefly(names), remedy)});
  }
}

void require_everything(CaseReport& report) {
  for (int index = 0; index < std::ssize(report.contexts); ++index) {
    const ContextReport& context = report.contexts[index];
    if (context.ran && context.missing.empty()) continue;
    const std::string gap =
        context.ran ? "gave no " + listed_briefly(context.missing) : "did not run";
    report.problems.push_back(
        {Problem::Kind::cannot_test,
         fmt::format("--strict is set, but {} {}.", context_text(index), gap)});
  }
}

void conclude(const Spec& spec, CaseReport& report) {
  for (const auto& [context, id] : report.summary.missing)
    add_once(report.contexts[context].missing, spec.program.tensors[id].name);
  report_owed(spec, report);
  if (report.strict && report.problems.empty()) require_everything(report);
  report.require_a_decision();
}

CaseReport empty_report(const Spec& spec, const SweepOptions& options) {
  CaseReport report{.file = "",
                    .name = spec.name,
                    .op = spec.program.is_graph ? "graph" : spec.program.nodes.front().op->name,
                    .matrix_cell = spec.matrix_cell,
                    .tolerance = spec.tolerance.name,
                    .edges = spec.edges,
                    .strict = options.strict,
                    .sample = spec.sample,
                    .first_seed = options.first_seed,
                    .repeats = options.repeats};
  if (!spec.draws_sizes()) report.attributes = attributes_in_effect(spec.program);
  for (const Expectation& known : spec.expectations)
    report.known_failures.push_back({known.reason, known.is_strict});
  return report;
}

}  // namespace

std::optional<Problem> problem_in(const std::function<void()>& action) {
  try {
    action();
    return {};
  } catch (const BadInput& error) {
    return Problem{Problem::Kind::bad_input, error.what()};
  } catch (const CannotTest& error) {
    return Problem{Problem::Kind::cannot_test, error.what()};
  } catch (const std::bad_alloc&) {
    return Problem{Problem::Kind::cannot_test,
                   "there is not enough memory. Use smaller shapes, or fewer --jobs."};
  }
}

Sweep::Sweep(const Spec& spec, const Catalogue& catalogue, const SweepOptions& options)
    : spec_(spec), catalogue_(catalogue), options_(options), report_(empty_report(spec, options)) {}

/// Runs as many seeds at once as the jobs and the memory allow. Spare cores go to the loops within
/// each seed, if its tensors are large enough.
void Sweep::run_seeds(const std::vector<int>& contexts) {
  const std::uint64_t of_a_seed = std::max<std::uint64_t>(estimated_bytes(spec_), 1);
  const std::uint64_t at_once = std::clamp<std::uint64_t>(
      std::min(spec_.memory_limit / of_a_seed, options_.seed_count), 1, options_.jobs);
  // A helper thread within a seed has its own tables and tiles.
  const std::uint64_t of_a_helper = std::min<std::uint64_t>(of_a_seed, 256 << 20);
  const std::uint64_t spare = std::max(spec_.memory_limit / at_once, of_a_seed) - of_a_seed;
  const auto team_size =
      static_cast<unsigned>(std::min(options_.jobs / at_once, 1 + spare / of_a_helper));
  const bool is_large = std::ranges::any_of(spec_.program.tensors, [](const TensorInfo& tensor) {
    return element_count(tensor.shape) > 2 * light_grain;
  });

  SeedQueue queue(options_, report_, mutex_);
  const auto work = [&](Activity* activity) {
    const ThreadTeam team(is_large ? team_size : 1);
    Sweeper(spec_, catalogue_, contexts, options_, activity).drain(queue);
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < at_once) helpers.emplace_back(work, nullptr);
    work(options_.activity);
  }
  const std::scoped_lock lock(mutex_);
  queue.close();
  conclude(spec_, report_);
}

CaseReport Sweep::run() {
  const std::optional<Problem> problem = problem_in([&] {
    if (options_.seed_count == 0) return;
    require_memory(spec_, spec_.memory_limit);
    check_seeds(spec_, options_);
    // On a copy, since this may compile a kernel, and `cut_short` must not wait for that.
    Activity::begin(options_.activity, "preparing the kernels");
    CaseReport surveyed = report_;
    const std::vector<int> contexts = survey_contexts(spec_, catalogue_, surveyed);
    const bool has_problems = !surveyed.problems.empty();
    {
      const std::scoped_lock lock(mutex_);
      report_ = std::move(surveyed);
    }
    if (contexts.size() >=
        (spec_.tolerance.is_derived() && !options_.extras.tolerance_stats ? 1 : 2)) {
      run_seeds(contexts);
    } else if (!has_problems) {
      throw CannotTest("too few contexts can run here to compare anything.");
    }
  });
  const std::scoped_lock lock(mutex_);
  if (problem) report_.problems.push_back(*problem);
  return report_;
}

CaseReport Sweep::cut_short() {
  mutex_.lock();
  CaseReport report = report_;
  if (report.has(Problem::Kind::interrupted)) return report;
  report.problems.push_back(interruption_after(report.summary.runs));
  conclude(spec_, report);
  return report;
}

void check_runnable(const Spec& spec) {
  require_memory(spec, spec.memory_limit);
  for (const Context& context : spec.contexts)
    own_sources(spec, context.precision, spec.seed.value_or(0));
}

}  // namespace consistency
