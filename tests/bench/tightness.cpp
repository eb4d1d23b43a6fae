// usage: tightness SEEDS SPEC...
// The median, over elements, of the derived bound divided by the error that a kernel really made.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "libconsistency/bounds/solver.hpp"
#include "libconsistency/run/draws.hpp"
#include "ops/builtin.hpp"
#include "tests/bench/bench.hpp"

namespace consistency::bench {
namespace {

using Ratios = std::map<DType, std::vector<double>>;

/// Leaves out the elements that nothing rounds, where both the error and sigma are zero.
void collect(const Spec& spec, const Context& context, const Catalogue& catalogue, Seed seed,
             Ratios& ratios) {
  const BoundInputs inputs{catalogue.definitions.get(), &spec.program, context.precision,
                           own_sources(spec, context.precision, seed)};
  const PassOutput trace = catalogue.find_backend(context.backend)
                               ->prepare(spec.program, context)
                               ->run(inputs.given, Phase::train, seed);

  Solver solver(inputs);
  const Selection compared = select_all(spec.program, spec.program.compared(Phase::train));
  solver.for_each_detail(
      Phase::train, compared, [&](const ElementRef& at, const ElementDetail& detail) {
        const reference::Estimate& estimate = detail.bound.estimate;
        const double share = detail.bound.ratio(trace.tensors[at.tensor]->at(at.element));
        const bool is_exact = share == 0 && estimate.sigma == 0 && !estimate.alternatives;
        if (!is_exact) ratios[context.precision.dtype].push_back(1 / share);
      });
}

double median_of(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

void print_row(const std::string& label, Ratios& ratios) {
  fmt::print("| {} |", label);
  for (const DType dtype : context_dtypes) {
    std::vector<double>& values = ratios[dtype];
    fmt::print(" {} |", values.empty() ? "exact" : fmt::format("{:.1f}", median_of(values)));
  }
  fmt::print("\n");
}

bool meets_targets(Ratios& all) {
  const auto is_under = [&](DType dtype, double target) {
    return !all[dtype].empty() && median_of(all[dtype]) <= target;
  };
  return is_under(DType::f32, 40) && is_under(DType::f16, 10) && is_under(DType::bf16, 10);
}

bool run(Seed seeds, std::span<char*> files) {
  const Catalogue catalogue = ops::builtin_catalogue();
  fmt::print("| spec | f64 | f32 | f16 | bf16 |\n|---|--:|--:|--:|--:|\n");
  Ratios all;
  for (const std::filesystem::path file : files) {
    Ratios own;
    for (const Spec& spec : load_derived(file, catalogue)) {
      for (const Context& context : spec.contexts) {
        for (Seed seed = 0; seed < seeds; ++seed) collect(spec, context, catalogue, seed, own);
      }
    }
    print_row(file.stem(), own);
    for (const auto& [dtype, values] : own)
      all[dtype].insert(all[dtype].end(), values.begin(), values.end());
  }
  print_row("**all elements**", all);
  return meets_targets(all);
}

}  // namespace
}  // namespace consistency::bench

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: tightness SEEDS SPEC...\n");
  return consistency::bench::run(std::stoull(argv[1]), std::span(argv, argc).subspan(2)) ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
