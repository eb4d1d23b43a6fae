#pragma once

#include "apps/arguments.hpp"
#include "libconsistency/run/case_loop.hpp"

namespace consistency::app {

/// Gives each case of a check its seeds and its share of the time, from --seeds, --shard and --for.
class Schedule {
 public:
  /// `case_count` matters only under --for. `announce` is called with the random seed, if one has
  /// to be picked.
  Schedule(const CheckArguments& arguments, std::size_t case_count,
           std::function<void(Seed)> announce)
      : arguments_(arguments), cases_left_(case_count), announce_(std::move(announce)) {}

  /// The options for the next case. `number` counts the reports before it. Throws BadInput.
  SweepOptions next(const Spec& spec, std::size_t number);
  /// What `merge` needs to know of a case that ran with these options. None without --shard.
  std::optional<Shard> shard_of(const Spec& spec, const SweepOptions& options);

  /// The fraction of the whole run that is over, given the fraction `of_cases` of its cases.
  double share_done(double of_cases) const;
  /// The options that run the rest of an interrupted case.
  std::string resuming_options(const SweepOptions& options, std::uint64_t seeds_run) const;

 private:
  using Seconds = std::chrono::duration<double>;

  SeedRange seeds_for(const Spec& spec);
  Seconds time_left(Seconds duration) const { return duration - (Clock::now() - start_); }

  const CheckArguments& arguments_;
  Clock::time_point start_ = Clock::now();
  std::size_t cases_left_;
  std::function<void(Seed)> announce_;
  std::optional<Seed> fresh_seed_;
};

}  // namespace consistency::app
