#include "libconsistency/spec/tensor_names.hpp"

#include "libconsistency/io/json.hpp"

namespace consistency::spec {

void TensorNames::add(const std::string& spelling, const std::string& name) {
  by_folded_spelling_[folded(spelling)].insert(name);
}

std::optional<std::string> TensorNames::find(std::string_view written) const {
  constexpr int most_endings = 3;  // As in "w.n.step1.grad".
  written = unpadded(written);
  std::size_t end = written.size();
  for (int endings = 0; endings <= most_endings && end != std::string_view::npos; ++endings) {
    const std::string_view start = written.substr(0, end);
    if (const auto name = find_whole(start)) return *name + lowercase(written.substr(end));
    end = start.rfind('.');
  }
  return {};
}

std::optional<std::string> TensorNames::find_whole(std::string_view written) const {
  const auto found = by_folded_spelling_.find(folded(written));
  if (found == by_folded_spelling_.end()) return {};
  const std::set<std::string>& names = found->second;
  if (names.size() == 1) return *names.begin();
  const auto exact = names.find(std::string(written));
  return exact == names.end() ? std::nullopt : std::optional(*exact);
}

}  // namespace consistency::spec
