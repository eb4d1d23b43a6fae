#pragma once

#include "libconsistency/backend/catalogue.hpp"
#include "libconsistency/hunt/dimension.hpp"
#include "libconsistency/hunt/trial.hpp"

namespace consistency::hunt {

/// The case that is hunted in, with its dimensions. It makes the spec of any Trial.
class BaseCase {
 public:
  /// `spec` must not draw its sizes.
  BaseCase(Spec spec, const Catalogue& catalogue);

  const Spec& spec() const { return spec_; }
  const std::vector<Dimension>& dimensions() const { return dimensions_.free; }
  const Names& fixed_axes() const { return dimensions_.fixed; }

  Trial as_written(Seed seed) const;
  Json source_of(const Trial& trial) const;
  /// None where the reader refuses it, or it lies outside what the spec requires.
  std::optional<Spec> realise(const Trial& trial) const;
  /// Whether one dimension may have this size, as far as the others' written sizes go. It
  /// does not ask where that would be costly.
  bool takes(std::size_t dimension, Index size) const;
  /// The elements of the trial's largest input, without reading it.
  double elements_of(const Trial& trial) const;
  /// "a [3, 4] and b [4, 5]"
  std::string shapes_text(const Trial& trial) const;

 private:
  std::optional<Spec> read(const Json& root) const;
  Json resized(const Trial& trial) const;

  Spec spec_;
  const Catalogue& catalogue_;
  Json root_;  ///< Without "requires", and with an object for each input.
  Dimensions dimensions_;
  mutable std::map<std::pair<std::size_t, Index>, bool> taken_;  ///< Reading may mean tracing.
};

/// About how many steps the spec's definition takes.
double work_of(const Spec& spec);

}  // namespace consistency::hunt
