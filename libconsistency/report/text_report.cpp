#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "libconsistency/report/failure_text.hpp"
#include "libconsistency/report/hunt_text.hpp"
#include "libconsistency/report/pass_text.hpp"
#include "libconsistency/report/summary_text.hpp"

namespace consistency {
namespace {

using Style = Page::Style;

/// A sweep shows its worst runs in full, and the next ones a line each. JSON has more.
constexpr std::size_t runs_in_full = 3;
constexpr std::size_t runs_in_brief = 20;
/// Within a run, failures beyond this many get one line each.
constexpr std::ptrdiff_t failures_in_full = 40;
constexpr std::size_t seeds_listed = 200;

/// The cases of one spec file, printed as one section.
class Section {
 public:
  Section(Page& page, std::span<const CaseReport> cases)
      : page_(page), cases_(cases), seeds_(count_seeds(cases)), total_(total_of(cases)) {}

  void print() {
    print_header();
    print_failures();
    print_margins(page_, total_, /*names_seeds=*/seeds_.run > 1);
    print_worth();
    print_variations();
    if (seeds_.run > 1 && total_.decided > 0) print_summary(page_, cases_, total_);
    print_warnings();
    print_known_failures();
    for (const CaseReport& report : cases_) print_suggestion(page_, report);
    print_verdict();
  }

 private:
  std::string seeds_text() const {
    const Seed first = cases_.front().first_seed;
    const bool is_one_range =
        std::ranges::all_of(cases_, [&](const CaseReport& c) { return c.first_seed == first; });
    if (!is_one_range || seeds_.run == 0) return counted(seeds_.run, "seed");
    // Under --for, a slow case gets through fewer.
    std::uint64_t fewest = seeds_.run;
    for (const CaseReport& report : cases_) {
      if (report.summary.runs > 0) fewest = std::min(fewest, report.summary.runs);
    }
    return range_text(first, seeds_.run) +
           (fewest < seeds_.run ? fmt::format(" (as few as {} in a case)", fewest) : "");
  }

  void print_header() {
    const CaseReport& first = cases_.front();
    page_.line(fmt::format("{} ({})", first.name, first.file), Style::heading);
    Names tolerances;
    Names contexts;
    for (const CaseReport& report : cases_) {
      add_once(tolerances, report.tolerance);
      for (std::size_t i = 0; i < report.contexts.size(); ++i) {
        const ContextReport& context = report.contexts[i];
        add_once(contexts, context_line(i, context));
        for (const std::string& note : context.notes)
          add_once(contexts, fmt::format("  ctx {}  {}", i, note));
        if (context.missing.empty()) continue;
        add_once(contexts, fmt::format("  ctx {}  lacks {}: not compared", i,
                                       listed_briefly(context.missing)));
      }
    }
    const std::string matrix =
        !first.matrix_index ? ""
        : cases_.size() > 1 ? counted(cases_.size(), "case") + ", "
                            : fmt::format("case {} ({}), ", *first.matrix_index, first.matrix_cell);
    page_.line(fmt::format("  {}{}, {} tolerance{}", matrix, seeds_text(), listed(tolerances, "or"),
                           first.edges ? ", edge inputs" : ""));
    for (const std::string& line : contexts) page_.line(line);
    if (has_one_set_of_attributes()) print_attributes("  attrs  ", first.attributes);
  }

  bool has_one_set_of_attributes() const {
    return std::ranges::count(cases_, cases_.front().attributes, &CaseReport::attributes) ==
           std::ssize(cases_);
  }

  void print_attributes(const std::string& label, const Names& lines) {
    for (const std::string& line : lines) page_.line(label + line);
  }

  /// A recording cannot run again on smaller inputs.
  static bool is_worth_shrinking(const Finding& finding) {
    const Explanation& explanation = finding.failure->explanation;
    return explanation.cause == Cause::defect && !finding.in->file.ends_with(".py") &&
           std::ranges::count(finding.in->contexts, "recorded", &ContextReport::backend) == 0;
  }

  std::string run_text(const Finding& finding) const {
    std::string seed = fmt::format("seed {}", finding.failure->seed);
    if (cases_.size() == 1) return seed;
    return fmt::format("{}, case {} ({})", seed, finding.in->matrix_index.value_or(0),
                       finding.in->matrix_cell);
  }

  /// Run by run, the run with the worst failure first.
  void print_failures() {
    std::vector<std::vector<Finding>> runs;
    std::map<std::pair<const CaseReport*, Seed>, std::size_t> place;
    for (const Finding& finding : findings_of(cases_)) {
      const auto [at, is_new] = place.try_emplace({finding.in, finding.failure->seed}, runs.size());
      (is_new ? runs.emplace_back() : runs[at->second]).push_back(finding);
    }
    for (std::size_t i = 0; i < std::min(runs.size(), runs_in_full + runs_in_brief); ++i) {
      if (i <= runs_in_full) page_.line();
      if (i < runs_in_full) {
        print_run(runs[i]);
      } else {
        const Failure& worst = *runs[i].front().failure;
        page_.line(fmt::format("{}: {}{}", run_text(runs[i].front()), failure_summary(worst),
                               worst.sizes.empty() ? "" : " (" + worst.sizes + ")"));
      }
    }
    if (runs.size() > runs_in_full + runs_in_brief) {
      page_.line(fmt::format("… and {} more.", std::max<std::uint64_t>(total_.failed, runs.size()) -
                                                   runs_in_full - runs_in_brief));
    }
    if (!runs.empty() && is_worth_shrinking(runs.front().front()))
      page_.line(
          "Next: `consistency-check shrink` takes the same spec and seed, and finds the smallest "
          "case that fails.");
  }

  void print_run(const std::vector<Finding>& findings) {
    if (total_.runs > 1)
      page_.line(sentence_case(run_text(findings.front())) + ":", Style::heading);
    std::set<std::tuple<std::string, std::string, Cause>> explained;
    for (const Finding& finding : findings) {
      const Failure& failure = *finding.failure;
      if (&finding - findings.data() >= failures_in_full) {
        page_.line(failure_summary(failure));
        continue;
      }
      print_failure(
          page_, finding,
          explained.emplace(failure.tensor, failure.guard, failure.explanation.cause).second);
      page_.line();
    }
    if (const std::string& sizes = findings.front().failure->sizes; !sizes.empty())
      page_.line("Sizes: " + sizes);
    print_attributes("Attributes: ", findings.front().failure->attributes);
    if (!has_one_set_of_attributes())
      print_attributes("Attributes: ", findings.front().in->attributes);
    page_.line("Reproduce: " + findings.front().command());
  }

  void print_worth() {
    if (const std::vector<Names> rows = sample_table(total_); !rows.empty()) {
      page_.line();
      page_.line(fmt::format("{}:", sample_title));
      page_.table(rows);
    }
    const std::vector<Names> rows = sensitivity_table(cases_);
    if (!rows.empty() && status_of(cases_) != Status::fail) {
      page_.line();
      page_.line(fmt::format("{}:", sensitivity_title));
      page_.table(rows);
    }
    const Names remarks = remark_lines(total_);
    if (!remarks.empty()) page_.line();
    for (const std::string& line : remarks) page_.line(line);
  }

  void print_variations() {
    const int repeats = cases_.front().repeats;
    if (repeats == 1 || total_.runs == 0) return;
    page_.line();
    page_.line(total_.variations.empty()
                   ? fmt::format("Every result was the same in all {} repeats.", repeats)
                   : fmt::format("Results that varied over {} repeats:", repeats));
    for (const Variation& variation : total_.variations) {
      page_.line(fmt::format("  {} on {}: {}, by up to {} ULP, {}", variation.tensor,
                             context_text(variation.context),
                             counted(variation.affected, "element"), rough_text(variation.ulps),
                             variation.within_bounds ? "within bounds" : "OUTSIDE bounds"));
    }
  }

  /// Tensors with the same warning share a line.
  void print_warnings() {
    std::vector<std::pair<std::string, Names>> groups;
    for (const Warning& warning : total_.warnings) {
      std::string text = text_of(warning);
      if (warning.kind == Warning::Kind::undecidable) {
        Names contexts;
        for (const int context : warning.contexts) contexts.push_back(context_text(context));
        text += " on " + listed(contexts);
      }
      if (total_.runs > 1) {
        text += fmt::format(", in {} of {} (first: seed {})", warning.runs,
                            counted(total_.runs, cases_.size() > 1 ? "run" : "seed"),
                            warning.first_seed);
      }
      const auto group = std::ranges::find(groups, text, &std::pair<std::string, Names>::first);
      (group == groups.end() ? groups.emplace_back(text, Names()) : *group)
          .second.push_back(warning.tensor);
    }
    if (!groups.empty()) page_.line();
    for (const auto& [text, tensors] : groups) {
      page_.line(fmt::format("Warning: {}: {}.", listed_briefly(tensors), text), Style::caution);
    }
  }

  void print_known_failures() {
    Names lines;
    for (const CaseReport& report : cases_) {
      for (const std::string& line : known_failure_lines(report)) add_once(lines, line);
    }
    if (!lines.empty()) page_.line();
    for (const std::string& line : lines) page_.line(line, Style::caution);
  }

  void print_verdict() {
    const Status status = status_of(cases_);
    std::string detail = seeds_text();
    if (!seeds_.failing.empty() && seeds_.run > 1)
      detail = fmt::format("{} of {} seeds", seeds_.failed, seeds_.run);
    if (cases_.size() > 1) {
      const auto like_verdict = std::ranges::count(cases_, status, [](const CaseReport& c) {
        return status_of({&c, 1});
      });
      detail += fmt::format(", {} of {} cases", like_verdict, cases_.size());
    }
    page_.line();
    if (const std::string gaps = gradient_gaps(cases_); status == Status::pass && !gaps.empty())
      detail += ", " + gaps;
    if (status == Status::pass && !sample_table(total_).empty()) detail += ", on a sample";
    page_.line(fmt::format("{}: {}", status_word(status), detail), style_of(status));
    if (!seeds_.failing.empty() && seeds_.run > 1) {
      const std::span shown =
          std::span(seeds_.failing).first(std::min(seeds_.failing.size(), seeds_listed));
      page_.wrapped(fmt::format("Failing seeds: {}{}", fmt::join(shown, " "),
                                shown.size() < seeds_.failed ? " … (--quiet prints them all)" : ""),
                    "  ");
    }
    for (const CaseReport& report : cases_) {
      if (!report.resume.empty()) page_.line("To continue: " + report.resume);
    }
  }

  Page& page_;
  std::span<const CaseReport> cases_;
  SeedCount seeds_;
  SweepSummary total_;
};

}  // namespace

std::string text_report(std::span<const CaseReport> cases, bool colour) {
  // A shard says nothing of the cases that fell to others.
  std::vector<CaseReport> busy;
  if (std::ranges::any_of(cases, &CaseReport::is_idle)) {
    std::ranges::remove_copy_if(cases, std::back_inserter(busy), &CaseReport::is_idle);
    cases = busy;
  }

  Page page(colour);
  std::map<Status, std::size_t> specs;
  const std::vector<std::span<const CaseReport>> files = by_file(cases);
  for (const std::span<const CaseReport> section : files) {
    ++specs[status_of(section)];
    // A spec that could not be read has only its message, which goes to standard error.
    const auto has_content = [](const CaseReport& c) {
      return !c.contexts.empty() && (c.summary.runs > 0 || !c.has(Problem::Kind::bad_input));
    };
    if (std::ranges::none_of(section, has_content)) continue;
    if (!page.text().empty()) page.line();
    if (section.front().hunt || section.front().trigger) {
      print_hunts(page, section);
    } else {
      Section(page, section).print();
    }
  }

  if (files.size() > 1) {
    const Status status = status_of(cases);
    page.line();
    page.line(
        fmt::format("{}: of {} specs, {} passed, {} failed and {} could not be tested",
                    status_word(status), files.size(), specs[Status::pass], specs[Status::fail],
                    specs[Status::bad_input] + specs[Status::could_not_test]) +
            (status == Status::pass && !gradient_gaps(cases).empty()
                 ? "; some gradients were not compared"
                 : ""),
        style_of(status));
  }
  return page.text();
}

std::string text_with_problems(std::span<const CaseReport> cases) {
  Page problems(/*colour=*/false);
  for (const CaseReport& report : cases) {
    for (const Problem& problem : report.problems) {
      for (const std::string& line : lines_of(problem.message)) problems.line(line);
    }
  }
  return text_report(cases, /*colour=*/false) + problems.text();
}

}  // namespace consistency
