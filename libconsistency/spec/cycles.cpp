#include "libconsistency/spec/sections.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>

namespace consistency::spec {
namespace {

class LaterNodes {
 public:
  LaterNodes(const Json& graph, std::size_t first) {
    for (std::size_t position = first; position < graph.items.size(); ++position) {
      const Json& node = graph.items[position];
      if (const Json* const output = node.find("output"))
        by_output_.emplace(output->literal, &node);
    }
  }

  const Json* producer(const std::string& tensor) const {
    const auto found = by_output_.find(tensor);
    return found == by_output_.end() ? nullptr : found->second;
  }

  /// The chain of tensors from `source` to `tensor`, both included. Empty if there is none.
  Names flow(const std::string& source, const std::string& tensor) {
    if (tensor == source) return {source};
    const Json* const node = visited_.insert(tensor).second ? producer(tensor) : nullptr;
    if (node == nullptr || node->find("inputs") == nullptr) return {};
    for (const Json& operand : node->find("inputs")->items) {
      Names path = flow(source, operand.literal);
      if (path.empty()) continue;
      path.push_back(tensor);
      return path;
    }
    return {};
  }

 private:
  std::map<std::string, const Json*> by_output_;
  std::set<std::string> visited_;
};

}  // namespace

void reject_later_output(const Json& graph, std::size_t position, const Json& operand) {
  LaterNodes nodes(graph, position);
  const Json* const producer = nodes.producer(operand.literal);
  if (producer == nullptr) return;
  const Json* const output = graph.items[position].find("output");
  if (const Names path = output == nullptr ? Names{} : nodes.flow(output->literal, operand.literal);
      !path.empty()) {
    operand.fail(
        fmt::format("the graph has a cycle: {} -> {}. Give one of its nodes another input.",
                    fmt::join(path, " -> "), path.front()));
  }
  operand.fail(
      fmt::format("\"{}\" is the output of a later node, {}. Move that node before this one.",
                  operand.literal, producer->place.path));
}

}  // namespace consistency::spec
