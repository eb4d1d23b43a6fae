#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

namespace consistency::spec {

/// Finds the tensor that a name means. Letter case counts only where it tells two tensors apart.
class TensorNames {
 public:
  void add(const std::string& name) { add(name, name); }
  void add(const std::string& spelling, const std::string& name);

  /// Also takes a name with a suffix, such as "x.grad". Nothing if it is unknown or ambiguous.
  std::optional<std::string> find(std::string_view written) const;

 private:
  std::optional<std::string> find_whole(std::string_view written) const;

  std::map<std::string, std::set<std::string>> by_folded_spelling_;
};

}  // namespace consistency::spec
