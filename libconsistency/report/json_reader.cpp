#include "libconsistency/report/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <climits>
#include "libconsistency/io/json.hpp"

namespace consistency {
namespace {

const Json& field(const Json& object, std::string_view key) {
  return object.require(key, "Use a whole JSON report of a check.");
}

std::string text_or_none(const Json& object, std::string_view key) {
  const Json* const text = object.find(key);
  return text == nullptr ? "" : text->as_text();
}

template <class Read>
auto list_of(const Json& list, Read read) {
  std::vector<std::remove_cvref_t<std::invoke_result_t<Read, const Json&>>> items;
  for (const Json& item : list.as_list()) items.push_back(std::invoke(read, item));
  return items;
}

Names texts_or_none(const Json& object, std::string_view key) {
  const Json* const list = object.find(key);
  return list == nullptr ? Names() : list_of(*list, &Json::as_text);
}

/// One of the values up to `last`, by the name that `name_of` gives it.
template <class Enum>
Enum named(const Json& name, Enum last) {
  Names names;
  for (int i = 0; i <= static_cast<int>(last); ++i)
    names.emplace_back(name_of(static_cast<Enum>(i)));
  return static_cast<Enum>(std::ranges::find(names, name.as_choice(names, "name")) - names.begin());
}

DType dtype_in(const Json& name) {
  const std::optional<DType> dtype = parse_dtype(name.as_text());
  if (!dtype) name.expected("a dtype, such as f32");
  return *dtype;
}

/// Counts are limited to 2^53, so that sums of them cannot overflow.
std::uint64_t count_in(const Json& count) { return count.as_integer(0); }

double size_in(const Json& size) {
  if (!(size.as_element() >= 0)) size.expected("at least 0");
  return size.as_element();
}

Allowance allowance_in(const Json& node) {
  return {field(node, "rtol").as_element(), field(node, "atol").as_element()};
}

/// Reads the parts of one case that name its contexts.
class PartReader {
 public:
  explicit PartReader(const CaseReport& report) : contexts_(std::ssize(report.contexts)) {}

  int context(const Json& number) const {
    return static_cast<int>(number.as_integer(reference_context, contexts_ - 1));
  }

  std::vector<int> contexts(const Json& list) const {
    return list_of(list, [&](const Json& number) { return context(number); });
  }

  Margin margin(const Json& node) const {
    return {field(node, "tensor").as_text(), size_in(field(node, "share")),
            context(field(node, "a_context")), context(field(node, "b_context")),
            field(node, "seed").as_unsigned()};
  }

  Sensitivity sensitivity(const Json& node) const {
    const bool has_counts = node.find("elements") != nullptr;
    return {static_cast<int>(field(node, "context").as_integer(0, contexts_ - 1)),
            field(node, "tensor").as_text(),
            field(node, "decided").as_flag(),
            size_in(field(node, "smallest_error")),
            size_in(field(node, "share_used")),
            field(node, "seed").as_unsigned(),
            has_counts ? field(node, "judged").as_integer(0) : 0,
            has_counts ? field(node, "elements").as_integer(0) : 0};
  }

  Failure failure(const Json& node) const {
    Failure failure{
        .seed = field(node, "seed").as_unsigned(),
        .phase = named(field(node, "phase"), Phase::train),
        .tensor = field(node, "tensor").as_text(),
        .label = text_or_none(node, "label"),
        .a_context = context(field(node, "a_context")),
        .b_context = context(field(node, "b_context")),
        .guard = text_or_none(node, "guard"),
        .error = size_in(field(node, "error")),
        .location = list_of(field(node, "location"), [](const Json& i) { return i.as_integer(); }),
        .a = field(node, "a").as_element(),
        .b = field(node, "b").as_element(),
        .failed = field(node, "failed_elements").as_integer(0),
        .elements = field(node, "elements").as_integer(0),
        .explanation = explanation(node),
        .sizes = text_or_none(node, "sizes"),
        .attributes = texts_or_none(node, "attributes")};
    if (const Json* const flag = node.find("failed_elements_estimated"))
      failure.is_estimate = flag->as_flag();
    if (!failure.guard.empty()) return failure;

    failure.dtype = dtype_in(field(node, "dtype"));
    const Json& tolerance = field(node, "tolerance");
    if (const Json* const bound = tolerance.find("bound")) {
      failure.bound = bound->as_element();
    } else {
      failure.allowance = allowance_in(tolerance);
    }
    const Shape shape = field(node, "shape").as_shape();
    failure.a_excerpt = {shape, list_of(field(node, "a_start"), &Json::as_element)};
    failure.b_excerpt = {shape, list_of(field(node, "b_start"), &Json::as_element)};
    return failure;
  }

  Warning warning(const Json& node) const {
    const std::vector<int> numbers = contexts(field(node, "contexts"));
    return {named(field(node, "kind"), Warning::Kind::undecidable),
            field(node, "tensor").as_text(),
            field(node, "affected_elements").as_integer(0),
            field(node, "elements").as_integer(0),
            field(node, "first_seed").as_unsigned(),
            {numbers.begin(), numbers.end()},
            count_in(field(node, "seeds"))};
  }

  Variation variation(const Json& node) const {
    return {context(field(node, "context")), field(node, "tensor").as_text(),
            field(node, "affected_elements").as_integer(0), size_in(field(node, "ulp")),
            field(node, "within_bounds").as_flag()};
  }

 private:
  Explanation explanation(const Json& node) const {
    Explanation read{named(field(node, "cause"), Cause::unknown),
                     contexts(field(node, "wrong_contexts")),
                     list_of(field(node, "sentences"), &Json::as_text)};
    read.distances = list_of(field(node, "distances"), [&](const Json& d) {
      return Distance{context(field(d, "context")), field(d, "value").as_element(),
                      field(d, "ulp").as_element(), field(d, "sigma").as_element()};
    });
    if (const Json* const truth = node.find("true_value")) read.truth = truth->as_element();
    if (const Json* const name = node.find("node")) {
      read.node = {static_cast<int>(field(*name, "index").as_integer(0, limits::nodes)),
                   field(*name, "op").as_text(), field(*name, "pass").as_text() == "backward"};
    }
    if (const Json* const number = node.find("condition_number"))
      read.condition = number->as_element();
    read.patterns = texts_or_none(node, "patterns");
    if (const Json* const flag = node.find("undecidable")) read.is_undecidable = flag->as_flag();
    if (const Json* const limit = node.find("sufficient_tolerance"))
      read.sufficient_tolerance = allowance_in(*limit);
    return read;
  }

  Index contexts_;
};

ContextReport context_in(const Json& node) {
  return {field(node, "name").as_text(),
          field(node, "backend").as_text(),
          dtype_in(field(node, "dtype")),
          dtype_in(field(node, "accumulate")),
          field(node, "tf32").as_flag(),
          field(node, "ran").as_flag(),
          field(node, "detail").as_text(),
          list_of(field(node, "missing"), &Json::as_text),
          list_of(field(node, "notes"), &Json::as_text)};
}

FailureGroup group_in(const Json& node) {
  return {field(node, "tensor").as_text(),
          text_or_none(node, "guard"),
          named(field(node, "cause"), Cause::unknown),
          text_or_none(node, "expected"),
          count_in(field(node, "seeds")),
          field(node, "worst_seed").as_unsigned(),
          size_in(field(node, "worst_error"))};
}

SweepSummary summary_in(const Json& node, const PartReader& parts) {
  const Json& seeds = field(node, "seeds");
  const Json& totals = field(node, "summary");
  const auto margin = [&](const Json& item) { return parts.margin(item); };
  SweepSummary summary;
  summary.runs = count_in(field(seeds, "run"));
  const auto at_most = [](const Json& count, std::uint64_t most) -> std::uint64_t {
    return count.as_integer(0, static_cast<Index>(most));
  };
  summary.decided = at_most(field(totals, "decided"), summary.runs);
  // Not limited by `runs`: after a device fault, failures may come from seeds that are not counted.
  summary.failed = count_in(field(seeds, "failed"));
  summary.expected = at_most(field(totals, "expected"), summary.decided);
  summary.failing = list_of(field(seeds, "failing"), &Json::as_unsigned);
  summary.groups = list_of(field(totals, "groups"), group_in);
  summary.margins = list_of(field(node, "margins"), margin);
  summary.pairs = list_of(field(node, "pairs"), margin);
  if (const Json* const tensors = node.find("tensors"))
    summary.sensitivities =
        list_of(*tensors, [&](const Json& item) { return parts.sensitivity(item); });
  for (int context = 0; const Json& entry : field(node, "contexts").as_list()) {
    if (const Json* const needed = entry.find("needed")) {
      for (const Json& name : needed->as_list())
        summary.needed[context].add(named(name, freedom_table.back().freedom));
    }
    if (const Json* const observed = entry.find("observed")) {
      for (const Json& note : observed->as_list()) summary.observed[context].insert(note.as_text());
    }
    ++context;
  }
  if (const Json* const losses = node.find("quantization_loss")) {
    for (const Json& loss : losses->as_list())
      summary.add_loss(field(loss, "node").as_text(), size_in(field(loss, "relative_error")));
  }
  for (const Json& bin : field(totals, "histogram").as_list())
    summary.shares.bins[size_in(field(bin, "up_to"))] = count_in(field(bin, "seeds"));
  if (const Json* const nearest = totals.find("nearest_pass"))
    summary.nearest_pass = margin(*nearest);
  return summary;
}

CaseReport case_in(const Json& node) {
  if (node.find("hunt") != nullptr || node.find("finding") != nullptr)
    node.fail(
        "a hunt's report cannot be merged or converted. Give the hunt a --report for each format.");
  CaseReport report{.file = field(node, "file").as_text(),
                    .name = field(node, "name").as_text(),
                    .op = field(node, "op").as_text(),
                    .command = field(node, "command").as_text(),
                    .tolerance = field(node, "tolerance").as_text(),
                    .edges = field(node, "edges").as_flag(),
                    .attributes = texts_or_none(node, "attributes"),
                    .contexts = list_of(field(node, "contexts"), context_in),
                    .repeats = static_cast<int>(field(node, "repeats").as_integer(1, INT_MAX)),
                    .resume = text_or_none(node, "resume")};
  if (const Json* const strict = node.find("strict")) report.strict = strict->as_flag();
  if (const Json* const sample = node.find("sample")) report.sample = sample->as_integer(1);
  report.summary = summary_in(node, PartReader(report));
  if (const Json* const first = field(node, "seeds").find("first"))
    report.first_seed = first->as_unsigned();
  if (const Json* const matrix = node.find("matrix")) {
    report.matrix_index = count_in(field(*matrix, "index"));
    report.matrix_cell = field(*matrix, "cell").as_text();
  }
  if (const Json* const known = node.find("expected_failures")) {
    report.known_failures = list_of(*known, [](const Json& item) {
      return KnownFailure{field(item, "reason").as_text(), field(item, "strict").as_flag()};
    });
  }
  if (const Json* const shard = node.find("shard")) {
    const Index count = field(*shard, "count").as_integer(1);
    report.shard = {static_cast<std::uint64_t>(field(*shard, "index").as_integer(0, count - 1)),
                    static_cast<std::uint64_t>(count), field(*shard, "digest").as_text(),
                    field(*shard, "seeds").as_unsigned(), field(*shard, "fail_fast").as_flag()};
  }
  return report;
}

}  // namespace

std::vector<CaseReport> read_report(std::string_view text, const std::string& file) {
  const Json root = parse_json(text, file);
  if (const Json& version = field(root, "version"); version.as_integer(1) > report_version) {
    version.fail(fmt::format(
        "this report has version {}, and this program reads up to {}. Upgrade consistency-check.",
        version.literal, report_version));
  }
  std::vector<CaseReport> cases = list_of(field(root, "cases"), case_in);
  if (cases.empty()) field(root, "cases").expected("at least one case");

  const auto for_each = [&](std::string_view key, const auto& take) {
    for (const Json& node : field(root, key).as_list()) {
      CaseReport& report = cases[field(node, "case").as_integer(0, std::ssize(cases) - 1)];
      take(node, report, PartReader(report));
    }
  };
  for_each("failures", [](const Json& node, CaseReport& report, const PartReader& parts) {
    report.summary.failures.push_back(parts.failure(node));
  });
  for_each("warnings", [](const Json& node, CaseReport& report, const PartReader& parts) {
    report.summary.warnings.push_back(parts.warning(node));
  });
  for_each("variations", [](const Json& node, CaseReport& report, const PartReader& parts) {
    report.summary.variations.push_back(parts.variation(node));
  });
  for_each("errors", [](const Json& node, CaseReport& report, const PartReader& /*parts*/) {
    report.problems.push_back(
        {named(field(node, "kind"), Problem::Kind::interrupted), field(node, "message").as_text()});
  });
  for (CaseReport& report : cases)
    std::ranges::stable_sort(report.summary.failures, {}, &Failure::seed);
  return cases;
}

}  // namespace consistency
