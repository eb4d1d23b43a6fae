#include "cuda/ptx/linker.hpp"
#include "cuda/ptx/warp.hpp"

namespace consistency::cuda::ptx {
namespace {

sim::Dim3 thread_index(const Warp& warp, unsigned lane) {
  return sim::coordinates(warp.thread(lane), warp.block.launch.block);
}

}  // namespace

auto special_register(std::string_view name) -> Bits (*)(const Warp& warp, unsigned lane) {
#define HOLDS(value) \
  []([[maybe_unused]] const Warp& warp, [[maybe_unused]] unsigned lane) -> Bits { return value; }
#define AXES(name, vector) \
  {name ".x", HOLDS((vector).x)}, {name ".y", HOLDS((vector).y)}, { name ".z", HOLDS((vector).z) }
  static const std::map<std::string_view, Bits (*)(const Warp&, unsigned)> table{
      AXES("%tid", thread_index(warp, lane)),
      AXES("%ntid", warp.block.launch.block),
      AXES("%ctaid", warp.block.index),
      AXES("%nctaid", warp.block.launch.grid),
      // Each block is a cluster of its own.
      AXES("%clusterid", warp.block.index),
      AXES("%nclusterid", warp.block.launch.grid),
      {"%laneid", HOLDS(lane)},
      {"%warpid", HOLDS(warp.index)},
      {"%nwarpid", HOLDS(64)},
      {"%smid", HOLDS(warp.block.rank % Architecture::multiprocessors)},
      {"%nsmid", HOLDS(Architecture::multiprocessors)},
      {"%gridid", HOLDS(1)},
      {"%lanemask_eq", HOLDS(Bits{1} << lane)},
      {"%lanemask_lt", HOLDS(low_bits(lane))},
      {"%lanemask_le", HOLDS(low_bits(lane + 1))},
      {"%lanemask_ge", HOLDS(~low_bits(lane))},
      {"%lanemask_gt", HOLDS(~low_bits(lane + 1))},
      {"%dynamic_smem_size", HOLDS(warp.block.launch.dynamic_shared_bytes)},
      {"%total_smem_size", HOLDS(warp.block.shared_bytes.size())},
      {"%envreg1", HOLDS(warp.block.launch.grid_barrier >> 32)},
      {"%envreg2", HOLDS(warp.block.launch.grid_barrier)},
  };
#undef AXES
#undef HOLDS
  const auto found = table.find(name);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace consistency::cuda::ptx
