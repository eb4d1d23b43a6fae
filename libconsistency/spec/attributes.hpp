#pragma once

#include "libconsistency/graph/operator.hpp"
#include "libconsistency/spec/sizes.hpp"

namespace consistency::spec {

/// An attribute as a spec states it. Whole numbers stay formulas, since a seed may draw them.
class AttributeFormula {
 public:
  AttributeFormula(const Json& value, const Attribute& attribute, SizeReader& sizes);

  AttributeValue value(Sizes& sizes) const;
  const Place& place() const { return place_; }

 private:
  AttributeKind kind_;
  Place place_;
  Index least_ = 0;
  Index most_ = 0;
  std::vector<SizeFormula> numbers_;  ///< For the kinds that hold whole numbers.
  AttributeValue other_;              ///< For the other kinds.
};

using AttributeFormulas = std::map<std::string, AttributeFormula>;

/// Reads the "attrs" of `owner`. Fails if one that `op` requires is missing.
AttributeFormulas read_attributes(const Json& owner, const Operator& op, SizeReader& sizes);

}  // namespace consistency::spec
