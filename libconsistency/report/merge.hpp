#pragma once

#include "libconsistency/report/report.hpp"

namespace consistency {

/// One JSON report that was read back, for merging.
struct ReportFile {
  std::string name;
  std::vector<CaseReport> cases;
};

/// Which of a case's `total` seeds a shard runs, as an offset and a count. Each case gives its
/// first seeds to a different shard, so that cases with few seeds are spread out too.
std::pair<std::uint64_t, std::uint64_t> share_of(const Shard& shard, std::size_t case_number,
                                                 std::uint64_t total);

/// Merges shards into the report that a single run would have given. Throws BadInput unless `files`
/// holds every shard of one run, each once and complete. A lone unsharded report passes through.
std::vector<CaseReport> merge_shards(std::vector<ReportFile> files);

}  // namespace consistency
