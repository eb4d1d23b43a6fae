#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/report/failure_text.hpp"
#include "libconsistency/report/html/assets.hpp"
#include "libconsistency/report/html/figures.hpp"
#include "libconsistency/report/hunt_text.hpp"
#include "libconsistency/report/markup.hpp"
#include "libconsistency/report/pass_text.hpp"
#include "libconsistency/report/summary_text.hpp"

namespace consistency {
namespace {

// These keep a page under 5 MB: a map's cell takes 43 bytes, and `most_words` limits the rest.
constexpr Index most_cells = 64'000;
constexpr std::size_t most_words = 1'500'000;
constexpr std::size_t most_failures = 200;
constexpr std::size_t most_table_rows = 200;
constexpr std::size_t most_table_contexts = 32;

std::string shown(std::string_view text) {
  constexpr std::size_t longest = 1000;
  return markup_text(text.substr(0, longest)) + (text.size() > longest ? "…" : "");
}

/// The failures of each group's worst seed, worst first: one for each tensor of a context.
std::vector<Finding> leading_findings(const CaseReport& report) {
  std::vector<Finding> findings = findings_of({&report, 1});
  std::set<std::tuple<Seed, std::string, std::string, int>> seen;
  std::erase_if(findings, [&](const Finding& finding) {
    const Failure& failure = *finding.failure;
    const auto is_led_by_it = [&](const FailureGroup& group) {
      return group.worst_seed == failure.seed && group.tensor == failure.tensor;
    };
    return std::ranges::none_of(report.summary.groups, is_led_by_it) ||
           !seen.emplace(failure.seed, failure.tensor, failure.guard, failure.a_context).second;
  });
  return findings;
}

class HtmlPage {
 public:
  explicit HtmlPage(std::span<const CaseReport> cases) : cases_(cases) {
    Index maps = 0;
    for (const CaseReport& report : cases) {
      if (!report.is_idle()) order_.push_back(&report);
      maps += std::ranges::count_if(leading_findings(report),
                                    [](const Finding& f) { return f.failure->map != nullptr; });
    }
    cells_each_ = most_cells / std::clamp<Index>(maps, 1, most_failures);
    std::ranges::stable_sort(order_, {}, [](const CaseReport* report) {
      const Status status = status_of({report, 1});
      return status == Status::fail ? 0 : status == Status::pass ? 2 : 1;
    });
  }

  std::string write() {
    write_verdict();
    for (const CaseReport* report : order_) write_case(*report);
    if (is_full())
      body_ +=
          R"(<p class="faint">The rest does not fit on this page. The JSON report has it.</p>)";
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{}: consistency-check</title>
<style>{}</style>
</head>
<body>
{}<script>{}</script>
</body>
</html>
)",
                       status_word(status_of(cases_)), html::style, body_, html::script);
  }

 private:
  bool is_full() const { return body_.size() - map_bytes_ > most_words; }

  void add(std::string_view markup) {
    if (!is_full()) body_ += markup;
  }
  void paragraph(std::string_view text, std::string_view style = "") {
    add(fmt::format("<p class=\"{}\">{}</p>\n", style, shown(text)));
  }
  void heading(std::string_view text) { add(fmt::format("<h3>{}</h3>\n", shown(text))); }

  static std::string verdict_span(Status status) {
    return fmt::format(R"(<span class="{}">{}</span>)", verdict_of(status), status_word(status));
  }

  void table(const std::vector<Names>& rows) {
    add("<table>");
    for (const Names& row : std::span(rows).first(std::min(rows.size(), most_table_rows))) {
      add("<tr>");
      for (const std::string& cell : row)
        add(fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", shown(cell)));
      add("</tr>\n");
    }
    add("</table>\n");
  }

  void write_verdict() {
    const Status status = status_of(cases_);
    const auto like_verdict = std::ranges::count(order_, status, [](const CaseReport* c) {
      return status_of({c, 1});
    });
    add(fmt::format("<h1>{}: {}</h1>\n", verdict_span(status),
                    order_.size() == 1
                        ? shown(title_of(*order_.front()))
                        : fmt::format("{} of {} cases", like_verdict, order_.size())));
    const std::optional<Finding> gravest = gravest_finding(cases_);
    if (!gravest) return;

    add(R"(<div class="lead">)");
    add(fmt::format("<p><strong>Cause: {}.</strong></p>\n",
                    shown(cause_text(gravest->failure->explanation))));
    write_explanation(*gravest);
    add("</div>\n");
  }

  void write_explanation(const Finding& finding) {
    for (const std::string& sentence : finding.failure->explanation.sentences) paragraph(sentence);
    add(fmt::format("<p><code>{}</code></p>\n", markup_text(finding.command())));
  }

  void write_case(const CaseReport& report) {
    if (is_full()) return;
    const SweepSummary& summary = report.summary;
    if (order_.size() > 1)
      add(fmt::format("<h2>{} {}</h2>\n", verdict_span(status_of({&report, 1})),
                      shown(title_of(report))));
    paragraph(summary.runs == 0
                  ? report.file
                  : fmt::format("{}, {}, {} tolerance", report.file,
                                range_text(report.first_seed, summary.runs), report.tolerance),
              "faint");
    if (report.trigger) paragraph("Smallest case: " + report.trigger->shapes);
    for (const std::string& line : report.attributes) paragraph(line, "faint");
    for (const Problem& problem : report.problems) paragraph(problem.message, "error");
    for (const std::string& line : known_failure_lines(report)) paragraph(line, "error");
    for (const Warning& warning : summary.warnings)
      paragraph(fmt::format("Warning: {}: {}{}.", warning.tensor, text_of(warning),
                            summary.runs > 1 ? ", in " + counted(warning.runs, "seed") : ""),
                "error");
    if (!summary.pairs.empty()) write_pairs(report);
    for (const std::string& line : remark_lines(summary)) paragraph(line);
    if (const auto rows = sample_table(summary); !rows.empty()) {
      heading(sample_title);
      table(rows);
    }
    if (const auto rows = sensitivity_table({&report, 1}); !rows.empty() && summary.failed == 0) {
      heading(sensitivity_title);
      table(rows);
    }
    if (summary.runs > 1 && summary.decided > 0) {
      heading("The sweep");
      paragraph(rate_text(summary, "seed"));
      if (!summary.groups.empty()) table(group_table({&report, 1}));
      add(html::histogram_figure(summary.shares));
    }
    for (const Finding& finding : leading_findings(report)) write_failure(finding);
    if (report.hunt) write_coverage(*report.hunt);
  }

  void write_coverage(const HuntRecord& hunt) {
    for (const auto& [title, lines] : coverage_of(hunt)) {
      heading(title);
      for (const std::string& line : lines) paragraph(line);
    }
  }

  void write_pairs(const CaseReport& report) {
    std::set<int> as, bs;
    for (const Margin& pair : report.summary.pairs) {
      as.insert(pair.a_context);
      if (bs.size() < most_table_contexts) bs.insert(pair.b_context);
    }
    heading("Each pair's largest error, as a share of its tolerance");
    add(R"(<table class="pairs"><tr><th></th>)");
    for (const int b : bs) add(fmt::format("<th>{}</th>", shown(side_text(report, b))));
    for (const int a : as) {
      add(fmt::format("</tr>\n<tr><th>{}</th>", shown(side_text(report, a))));
      for (const int b : bs) {
        const auto pair =
            std::ranges::find(report.summary.pairs, std::pair(a, b),
                              [](const Margin& m) { return std::pair(m.a_context, m.b_context); });
        if (pair == report.summary.pairs.end()) {
          add("<td></td>");
          continue;
        }
        const Margin margin = margin_to_show(*pair, report.summary, /*is_of_pair=*/true);
        add(fmt::format(R"(<td><strong class="{}">{}</strong> {}</td>)",
                        margin.share > 1 ? "fail" : "pass", share_text(margin.share),
                        shown(margin.tensor)));
      }
    }
    add("</tr></table>\n");
    for (std::size_t i = 0; i < report.contexts.size(); ++i) {
      const ContextReport& context = report.contexts[i];
      paragraph(
          fmt::format("ctx {}: {}{}, {}{}", i, context.ran ? "" : "SKIPPED, ", context.backend,
                      context.detail,
                      context.missing.empty() ? "" : "; lacks " + listed_briefly(context.missing)),
          "faint");
    }
  }

  void write_failure(const Finding& finding) {
    const Failure& failure = *finding.failure;
    if (++failures_ > most_failures) return;
    heading(fmt::format("Seed {}, {} pass: {}", failure.seed, name_of(failure.phase),
                        failure_summary(failure)));
    if (failure.guard.empty()) {
      paragraph(
          fmt::format("a is {} and b is {}. Failing elements: {} of {}.",
                      side_text(*finding.in, failure.a_context),
                      side_text(*finding.in, failure.b_context), failure.failed, failure.elements),
          "faint");
    }
    if (!failure.sizes.empty()) paragraph("Sizes: " + failure.sizes, "faint");
    if (failure.map && !is_full()) {
      const std::string figure =
          html::map_figure(failure.map->coarsened(cells_each_), failure.dtype);
      body_ += figure;
      map_bytes_ += figure.size();
    }
    write_explanation(finding);
  }

  std::span<const CaseReport> cases_;
  std::vector<const CaseReport*> order_;  ///< Failing cases first, and passing ones last.
  Index cells_each_;
  std::size_t failures_ = 0;
  std::size_t map_bytes_ = 0;
  std::string body_;
};

}  // namespace

std::string html_report(std::span<const CaseReport> cases) { return HtmlPage(cases).write(); }

}  // namespace consistency
