#pragma once

#include "libconsistency/hunt/plan.hpp"

namespace consistency::hunt {

/// Keeps account of what a hunt's trials covered, for its record.
class Coverage {
 public:
  explicit Coverage(const BaseCase& base) : base_(base) {}

  void add(const PlannedTrial& planned, const Outcome& outcome, const Trial& baseline);
  void write_to(HuntRecord& record) const;

 private:
  struct Tally {
    std::uint64_t trials = 0;
    std::uint64_t undecided = 0;
  };

  Names varied_by(Kind kind) const;
  std::string text_of(const Trial& trial, const Trial& baseline) const;

  const BaseCase& base_;
  std::map<Kind, Tally> tallies_;
  std::map<std::size_t, std::set<Index>> sizes_;     ///< By dimension.
  std::map<std::string, Names> layouts_, specials_;  ///< By tensor.
  bool had_edges_ = false, had_dirty_buffers_ = false;
  std::map<std::string, HuntRecord::Unsupported> refusals_;  ///< By their words, without numbers.
  Names too_large_;
  std::uint64_t differed_by_rounding_ = 0;
};

}  // namespace consistency::hunt
