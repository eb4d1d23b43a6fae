#include "apps/schedule.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "libconsistency/backend/binding.hpp"
#include "libconsistency/io/bytes.hpp"
#include "libconsistency/report/merge.hpp"

namespace consistency::app {
namespace {

/// Under 2^31, so that NumPy and MXNet take it too.
Seed fresh_seed() {
  auto bits = static_cast<Seed>(Clock::now().time_since_epoch().count());
  return (getentropy(&bits, sizeof bits) == 0 ? bits >> 1 : bits) % (Seed{1} << 31);
}

std::string digest_of(const Tensor& tensor) {
  return io::digest_of({tensor.view().as<char>(), tensor.view().bytes()});
}

std::string digest_of(const Binding& binding) {
  std::string digests = binding.file.empty() ? "" : io::digest_of(io::read_file(binding.file));
  for (const auto& function : {binding.forward, binding.backward}) {
    const std::filesystem::path script =
        function ? binding.folder / function->call.substr(0, function->call.rfind(':')) : "";
    if (std::error_code ignored; script.extension() == ".py" && exists(script, ignored))
      digests += io::digest_of(io::read_file(script));
  }
  return digests;
}

/// A hash of everything that decides the case's results, so that `merge` can reject shards of
/// different runs.
std::string digest_of(const CheckArguments& arguments, const Spec& spec, SeedRange seeds) {
  std::string parts = fmt::format("{} {} {} {} {} {} {} {}", CONSISTENCY_VERSION, seeds.first,
                                  seeds.count, arguments.repeats, arguments.fail_fast,
                                  arguments.strict, spec.sample, spec.source->text());
  for (const Draw& draw : spec.draws) {
    if (const auto* const given = std::get_if<Given>(&draw.distribution))
      parts += digest_of(*given->tensor);
    if (const auto* const like = std::get_if<Like>(&draw.distribution))
      parts += digest_of(*like->tensor);
  }
  if (arguments.module)
    parts += io::digest_of(io::read_file(arguments.module->file)) + arguments.module->definition;
  if (spec.program.reference) parts += digest_of(*spec.program.reference);
  for (const Context& context : spec.contexts) {
    if (context.binding) parts += digest_of(*context.binding);
    for (const SharedTensor& recorded : context.recording) {
      if (recorded) parts += digest_of(*recorded);
    }
  }
  return io::digest_of(parts);
}

}  // namespace

SeedRange Schedule::seeds_for(const Spec& spec) {
  SeedRange seeds = arguments_.seeds.value_or(SeedRange{spec.seed.value_or(0), 1});
  if (!arguments_.seeds && !spec.seed) {
    if (arguments_.shard)
      spec.source->fail(
          "with --shard, each shard would pick another seed. Give --seeds or --seed.");
    if (!fresh_seed_) announce_(fresh_seed_.emplace(fresh_seed()));
    seeds.first = *fresh_seed_;
  }
  if (arguments_.is_open_ended && !spec.seed_fixed_by)
    seeds.count = std::max<Seed>(UINT64_MAX - seeds.first, 1);
  return seeds;
}

SweepOptions Schedule::next(const Spec& spec, std::size_t number) {
  const SeedRange seeds = seeds_for(spec);
  SweepOptions options{seeds.first, seeds.count, arguments_.jobs, arguments_.repeats,
                       arguments_.fail_fast};
  options.strict = arguments_.strict;
  if (arguments_.shard) {
    const auto [offset, count] = share_of(*arguments_.shard, number, seeds.count);
    options.first_seed += offset;
    options.seed_count = count;
  }
  if (arguments_.duration) {
    const Seconds share = time_left(*arguments_.duration) / std::max<std::size_t>(cases_left_--, 1);
    options.deadline = Clock::now() + std::chrono::duration_cast<Clock::duration>(share);
  }
  return options;
}

std::optional<Shard> Schedule::shard_of(const Spec& spec, const SweepOptions& options) {
  std::optional<Shard> shard = arguments_.shard;
  if (!shard) return shard;
  return Shard{shard->index, shard->count, digest_of(arguments_, spec, seeds_for(spec)),
               options.seed_count, arguments_.fail_fast};
}

double Schedule::share_done(double of_cases) const {
  if (!arguments_.duration) return of_cases;
  const double of_time = 1 - time_left(*arguments_.duration) / *arguments_.duration;
  return std::clamp(of_time, arguments_.is_open_ended ? 0 : of_cases, 1.0);
}

std::string Schedule::resuming_options(const SweepOptions& options, std::uint64_t seeds_run) const {
  const Seed end = options.first_seed + options.seed_count;
  std::string text = fmt::format("--seeds {}..{}", options.first_seed + seeds_run,
                                 end == UINT64_MAX ? "" : std::to_string(end));
  if (arguments_.duration)
    text += fmt::format(" --for {:.0f}s", std::max(time_left(*arguments_.duration).count(), 1.0));
  if (arguments_.fail_fast) text += " --fail-fast";
  if (arguments_.save) text += " --save " + shell_word(*arguments_.save);
  return text;
}

}  // namespace consistency::app
