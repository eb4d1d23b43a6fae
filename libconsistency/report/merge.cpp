#include "libconsistency/report/merge.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace consistency {
namespace {

/// Where a shard's seeds come among those of a case.
std::uint64_t turn_of(const Shard& shard, std::size_t case_number) {
  return (shard.index + shard.count - case_number % shard.count) % shard.count;
}

const Shard& shard_of(const ReportFile& file) { return file.cases.front().shard.value(); }

void require_whole_shard(const ReportFile& file) {
  for (const CaseReport& report : file.cases) {
    if (!report.shard)
      throw BadInput(fmt::format(
          "{} is not a shard. Only the reports of runs with --shard can be merged.", file.name));
    if (report.has(Problem::Kind::interrupted)) {
      throw BadInput(fmt::format("{} is shard {}/{}, which was interrupted. Run it again.",
                                 file.name, report.shard->index, report.shard->count));
    }
  }
}

void require_each_once(const std::vector<ReportFile>& sorted) {
  const std::uint64_t count = shard_of(sorted.front()).count;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (shard_of(sorted[i]).count != count) {
      throw BadInput(
          fmt::format("{} is one of {} shards, and {} one of {}. They are from different runs.",
                      sorted.front().name, count, sorted[i].name, shard_of(sorted[i]).count));
    }
    if (shard_of(sorted[i]).index == shard_of(sorted[i - 1]).index) {
      throw BadInput(fmt::format("{} and {} are both shard {}/{}. Give each once.",
                                 sorted[i - 1].name, sorted[i].name, shard_of(sorted[i]).index,
                                 count));
    }
  }
  Names missing;
  for (std::uint64_t index = 0, next = 0; index < count && missing.size() < 1000; ++index) {
    const bool is_there = next < sorted.size() && shard_of(sorted[next]).index == index;
    is_there ? void(++next) : missing.push_back(std::to_string(index));
  }
  if (missing.empty()) return;
  throw BadInput(fmt::format("{} of {} {} missing: {}. Run {} and merge again.",
                             counted(count - sorted.size(), "shard"), count,
                             missing.size() == 1 ? "is" : "are", listed_briefly(missing),
                             missing.size() == 1 ? "it" : "them"));
}

/// Joins the parts of one case.
class CaseMerger {
 public:
  CaseMerger(std::vector<ReportFile>& files, std::size_t number) : files_(files), number_(number) {}

  CaseReport merge() {
    for (std::size_t turn = 0; turn < files_.size(); ++turn) {
      ReportFile& file = files_[(turn + number_) % files_.size()];
      if (number_ >= file.cases.size()) refuse(file, "has fewer cases than");
      CaseReport& part = file.cases[number_];
      const Shard shard = part.shard.value();
      take(file, std::move(part));
      // An unsharded run would have stopped here too.
      if (last_runs_ < shard.seeds || (shard.fail_fast && whole_.summary.failed > 0)) break;
    }
    whole_.shard.reset();
    whole_.require_a_decision();
    return std::move(whole_);
  }

 private:
  [[noreturn]] void refuse(const ReportFile& file, std::string_view difference) const {
    const auto has_case = [&](const ReportFile& other) { return number_ < other.cases.size(); };
    throw BadInput(fmt::format(
        "{} {} {}. They are from different runs.", file.name, difference,
        first_ != nullptr ? first_->name : std::ranges::find_if(files_, has_case)->name));
  }

  void take(const ReportFile& file, CaseReport part) {
    last_runs_ = part.summary.runs;
    std::erase_if(part.problems,
                  [](const Problem& problem) { return problem.kind == Problem::Kind::undecided; });
    if (first_ != nullptr && part.shard.value().digest != whole_.shard.value().digest)
      refuse(file, fmt::format("has another spec, kernel, seeds, options or version for {} than",
                               title_of(part)));
    if (first_ == nullptr || whole_.is_idle()) {
      first_ = &file;
      whole_ = std::move(part);
      return;
    }
    if (part.is_idle()) return;

    if (part.summary.runs > 0) {
      take_contexts(file, part);
      if (part.first_seed != whole_.first_seed + whole_.summary.runs)
        refuse(file, "does not go on from the seeds of");
    }
    whole_.summary.merge(std::move(part.summary));
    for (const Problem& problem : part.problems) {
      if (std::ranges::count(whole_.problems, problem) == 0) whole_.problems.push_back(problem);
    }
  }

  void take_contexts(const ReportFile& file, const CaseReport& part) {
    const auto what_ran = [](const ContextReport& context) {
      return std::tie(context.backend, context.ran);
    };
    if (!std::ranges::equal(part.contexts, whole_.contexts, {}, what_ran, what_ran))
      refuse(file, fmt::format("ran {} on other backends than", title_of(part)));
    for (std::size_t i = 0; i < part.contexts.size(); ++i) {
      for (const std::string& tensor : part.contexts[i].missing)
        add_once(whole_.contexts[i].missing, tensor);
    }
  }

  std::vector<ReportFile>& files_;
  std::size_t number_;
  const ReportFile* first_ = nullptr;
  CaseReport whole_{};
  std::uint64_t last_runs_ = 0;
};

}  // namespace

std::pair<std::uint64_t, std::uint64_t> share_of(const Shard& shard, std::size_t case_number,
                                                 std::uint64_t total) {
  const std::uint64_t turn = turn_of(shard, case_number);
  const std::uint64_t each = total / shard.count;
  const std::uint64_t with_one_more = total % shard.count;
  return {turn * each + std::min(turn, with_one_more), each + (turn < with_one_more ? 1 : 0)};
}

std::vector<CaseReport> merge_shards(std::vector<ReportFile> files) {
  if (files.size() == 1 && !files.front().cases.front().shard)
    return std::move(files.front().cases);
  std::ranges::for_each(files, require_whole_shard);
  std::ranges::stable_sort(files, {}, [](const ReportFile& file) { return shard_of(file).index; });
  require_each_once(files);

  const bool fail_fast = shard_of(files.front()).fail_fast;
  std::size_t count = 0;
  for (const ReportFile& file : files) count = std::max(count, file.cases.size());
  std::vector<CaseReport> cases;
  while (cases.size() < count && (!fail_fast || cases.empty() || cases.back().summary.failed == 0))
    cases.push_back(CaseMerger(files, cases.size()).merge());
  return cases;
}

}  // namespace consistency
