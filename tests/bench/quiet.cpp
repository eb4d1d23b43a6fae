// usage: quiet SEEDS SPEC...
// Counts false alarms under the derived tolerance. Seeds whose result is all zero prove nothing,
// so they are passed over until each case has had SEEDS others.
#include <fmt/format.h>

#include <numeric>
#include <span>
#include <thread>

#include "libconsistency/run/checker.hpp"
#include "ops/builtin.hpp"
#include "tests/bench/bench.hpp"

namespace consistency::bench {
namespace {

struct Counts {
  std::uint64_t tried = 0;
  std::uint64_t counted = 0;
  std::uint64_t alarms = 0;
  double largest_share = 0;

  void operator+=(const Counts& other) {
    tried += other.tried;
    counted += other.counted;
    alarms += other.alarms;
    largest_share = std::max(largest_share, other.largest_share);
  }
};

/// Takes every `stride`-th seed from `first`.
Counts sweep_until(const Spec& spec, const Catalogue& catalogue, std::uint64_t wanted, Seed first,
                   Seed stride) {
  std::vector<int> contexts(spec.contexts.size());
  std::iota(contexts.begin(), contexts.end(), 0);
  Checker checker(spec, catalogue, contexts, 1);
  const auto screen = catalogue.find_backend("cpu")->prepare(
      spec.program, {"cpu", Precision::usual_for(DType::f64)});

  Counts counts;
  for (Seed seed = first; counts.counted < wanted; seed += stride, ++counts.tried) {
    const PassOutput trace = screen->run(draw_sources(spec, seed), Phase::predict, seed);
    const Tensor& output = *trace.tensors[spec.program.outputs.front()];
    Coverage coverage;
    compare(output, output, {}, &coverage);
    if (coverage.zeros == output.size()) continue;

    const SeedResult result = checker.check(seed);
    counts += {0, 1, result.failures.empty() ? 0U : 1U};
    for (const Margin& margin : result.margins) counts += {.largest_share = margin.share};
    if (!result.failures.empty())
      fmt::print("false alarm: {} {} --seed {}\n", spec.name, spec.matrix_cell, seed);
  }
  return counts;
}

bool run(std::uint64_t seeds, std::span<char*> files) {
  constexpr Seed lanes = 2;  // Fixed, so that the same seeds count on any machine.
  const Catalogue catalogue = ops::builtin_catalogue();
  bool is_quiet = true;
  for (const std::filesystem::path file : files) {
    std::array<Counts, lanes> counts;
    const std::vector<Spec> specs = load_derived(file, catalogue);
    for (const Spec& spec : specs) {
      std::vector<std::jthread> threads;
      for (Seed lane = 0; lane < lanes; ++lane) {
        threads.emplace_back([&, lane] {
          counts.at(lane) += sweep_until(spec, catalogue, seeds / lanes, lane, lanes);
        });
      }
    }
    Counts total;
    for (const Counts& lane : counts) total += lane;
    fmt::print("| {} | {} | {} | {} | {} | {:.0f}% |\n", file.stem().string(), specs.size(),
               total.tried / specs.size(), total.counted / specs.size(), total.alarms,
               100 * total.largest_share);
    std::fflush(stdout);
    is_quiet &= total.alarms == 0;
  }
  return is_quiet;
}

}  // namespace
}  // namespace consistency::bench

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: quiet SEEDS SPEC...\n");
  fmt::print(
      "| spec | cases | seeds tried | not all zero | false alarms | nearest to its bound "
      "|\n|---|--:|--:|--:|--:|--:|\n");
  return consistency::bench::run(std::stoull(argv[1]), std::span(argv, argc).subspan(2)) ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
