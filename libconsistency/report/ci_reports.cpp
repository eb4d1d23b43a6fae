#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "libconsistency/io/bytes.hpp"
#include "libconsistency/report/failure_text.hpp"
#include "libconsistency/report/markup.hpp"
#include "libconsistency/report/summary_text.hpp"

// The formats that CI servers read. Each shows a case by its headline and its text report.
namespace consistency {
namespace {

/// Why a case did not simply pass.
std::string headline_of(const CaseReport& report) {
  if (const std::optional<Finding> gravest = gravest_finding({&report, 1}))
    return fmt::format("seed {}: {}", gravest->failure->seed, failure_summary(*gravest->failure));

  if (!report.problems.empty()) return report.problems.front().message;
  return fmt::format("{}", fmt::join(known_failure_lines(report), " "));
}

struct JunitCounts {
  std::size_t tests = 0, failures = 0, errors = 0, skipped = 0;

  std::string attributes() const {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}")", tests, failures, errors);
  }
};

/// "configs.operators.conv2d", since Jenkins makes a tree of the parts between dots.
std::string class_name(const std::string& file) {
  Names parts;
  for (const auto& part :
       std::filesystem::path(file).lexically_normal().replace_extension().relative_path()) {
    if (part != "..") parts.push_back(part.string());
  }
  return fmt::format("{}", fmt::join(parts, "."));
}

std::string test_case(const CaseReport& report, JunitCounts& counts) {
  const std::string details = markup_text(text_with_problems({&report, 1}));
  const std::string headline = markup_text(headline_of(report));
  const Status status = status_of({&report, 1});
  std::string body;
  ++counts.tests;
  if (status != Status::pass) {
    ++(status == Status::fail ? counts.failures : counts.errors);
    const std::optional<Finding> gravest = gravest_finding({&report, 1});
    body = fmt::format(R"(<{0} message="{1}" type="{2}">{3}</{0}>)",
                       status == Status::fail ? "failure" : "error", headline,
                       gravest                    ? name_of(gravest->failure->explanation.cause)
                       : !report.problems.empty() ? name_of(report.problems.front().kind)
                                                  : "unexpected_pass",
                       details);
  } else {
    if (const std::string gaps = gradient_gaps({&report, 1}); !gaps.empty())
      body =
          fmt::format(R"(<properties><property name="coverage" value="{}"/></properties>)", gaps);
    counts.skipped += report.summary.expected > 0 ? 1 : 0;
    if (report.summary.expected > 0) body += fmt::format(R"(<skipped message="{}"/>)", headline);
    body += fmt::format("<system-out>{}</system-out>", details);
  }
  return fmt::format("    <testcase classname=\"{}\" name=\"{}\" file=\"{}\">{}</testcase>\n",
                     markup_text(class_name(report.file)), markup_text(title_of(report)),
                     markup_text(report.file), body);
}

/// A value in a workflow command, where `special` characters would end it.
std::string command_text(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    const bool is_special = c == '%' || c == '\n' || special.find(c) != std::string_view::npos;
    escaped += is_special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return printable(escaped);
}

}  // namespace

std::string junit_report(std::span<const CaseReport> cases) {
  JunitCounts total;
  std::string suites;
  for (const std::span<const CaseReport> file : by_file(cases)) {
    JunitCounts counts;
    std::string tests;
    for (const CaseReport& report : file)
      tests += report.is_idle() ? "" : test_case(report, counts);
    if (counts.tests == 0) continue;
    suites +=
        fmt::format("  <testsuite name=\"{}\" {} skipped=\"{}\" time=\"0\">\n{}  </testsuite>\n",
                    markup_text(file.front().file), counts.attributes(), counts.skipped, tests);
    total = {total.tests + counts.tests, total.failures + counts.failures,
             total.errors + counts.errors};
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"consistency-check\" "
      "{}>\n{}</testsuites>\n",
      total.attributes(), suites);
}

std::string github_report(std::span<const CaseReport> cases) {
  // Turn workflow commands off around the report, or a name in a spec could pass for one. The token
  // that turns them on again is a hash of the text, so the text cannot contain it.
  const std::string text = text_report(cases, /*colour=*/false);
  const std::string token = "report-" + io::digest_of(text);
  std::string output = fmt::format("::stop-commands::{0}\n{1}::{0}::\n", token, text);
  for (const CaseReport& report : cases) {
    const std::string headline = headline_of(report);
    if (headline.empty()) continue;
    std::string message = headline;
    if (const std::optional<Finding> gravest = gravest_finding({&report, 1})) {
      message +=
          fmt::format("\n{}\nReproduce: {}",
                      fmt::join(gravest->failure->explanation.sentences, "\n"), gravest->command());
    }
    output += fmt::format("::{} file={},line=1,title={}::{}\n",
                          status_of({&report, 1}) == Status::pass ? "notice" : "error",
                          command_text(report.file, ":,"), command_text(title_of(report), ":,"),
                          command_text(message, ""));
  }
  return output;
}

}  // namespace consistency
