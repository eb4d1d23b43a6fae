#pragma once

#include "libconsistency/report/report.hpp"

namespace consistency {

struct ReportFile {
  std::string name;
  std::vector<CaseReport> cases;
};

/// Which of a case's `total` seeds fall to a shard, as an offset and a count. Each case starts at
/// another shard, so that cases with few seeds spread out too.
std::pair<std::uint64_t, std::uint64_t> share_of(const Shard& shard, std::size_t case_number,
                                                 std::uint64_t total);

/// The report that one run would have given. Throws BadInput unless the files are each shard of one
/// run, once and whole. One report that is no shard stays as it is.
std::vector<CaseReport> merge_shards(std::vector<ReportFile> files);

}  // namespace consistency
