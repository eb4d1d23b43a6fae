// usage: tensor_cores FIRST_SEED [OP...]
// Judges what the models of the tensor cores compute, under the default bounds.
#include <fmt/format.h>

#include "libconsistency/run/sweep.hpp"
#include "ops/builtin.hpp"
#include "tests/support/tensor_core_kernels.hpp"

namespace consistency::bench {
namespace {

struct Counts {
  Index cases = 0;
  Index elements = 0;
  Index alarms = 0;
  Index needed = 0;

  void add(const Spec& spec, const CaseReport& report) {
    ++cases;
    elements += element_count(spec.program.tensors[spec.program.outputs.front()].shape);
    needed += report.needed_by(0).has(Freedom::tensor_cores) ? 1 : 0;
    if (status_of({&report, 1}) == Status::pass) return;
    ++alarms;
    fmt::print(stderr, "{}\n{}", spec.source->text(), text_with_problems({&report, 1}));
  }
};

/// Each case has a seed of its own.
Counts measure(const std::string& op, const Catalogue& catalogue, Seed& seed) {
  constexpr std::array<std::pair<Index, Index>, 5> depths_and_elements{
      {{16, 1 << 15}, {128, 1 << 15}, {1024, 1 << 14}, {4096, 1 << 12}, {16384, 1 << 10}}};
  Counts counts;
  for (const TensorCore& core : tensor_cores) {
    for (const auto& [depth, elements] : depths_and_elements) {
      for (const int variant : {0, 1, 2, 3}) {
        const test::TensorCoreCase one{core, op, depth, elements, variant % 2 == 1, variant >= 2};
        if (!one.exists()) continue;
        // So that positive inputs meet both odd and even seeds.
        seed += variant == 0 || variant == 2 ? 2 : 1;
        const Spec spec = one.recorded(catalogue, seed);
        counts.add(spec, sweep(spec, catalogue, {.first_seed = seed, .jobs = 2}));
      }
    }
  }
  return counts;
}

bool run(Seed seed, Names ops) {
  if (ops.empty()) ops = {"matmul", "linear", "conv2d", "attention"};
  const Catalogue catalogue = ops::builtin_catalogue();
  fmt::print(
      "| operator | cases | elements of the output | false alarms | cases that needed "
      "`tensor_cores` |\n|---|--:|--:|--:|--:|\n");
  bool is_quiet = true;
  for (const std::string& op : ops) {
    const Counts counts = measure(op, catalogue, seed);
    fmt::print("| `{}` | {} | {} | {} | {} |\n", op, counts.cases, counts.elements, counts.alarms,
               counts.needed);
    std::fflush(stdout);
    is_quiet &= counts.alarms == 0;
  }
  return is_quiet;
}

}  // namespace
}  // namespace consistency::bench

int main(int argc, char** argv) try {
  return consistency::bench::run(argc > 1 ? std::stoull(argv[1]) : 0,
                                 {argv + std::min(argc, 2), argv + argc})
             ? 0
             : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
