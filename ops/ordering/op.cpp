#include "ops/ordering/op.hpp"

#include <fmt/format.h>

#include <numeric>

#include "ops/ordering/ranking.hpp"

namespace consistency::ops::ordering {
namespace {

PortShapes result_shapes(const Node& node) {
  const Picking picking(node);
  Shape shape = node.shape(0);
  if (!shape.empty()) {
    const auto axis = shape.begin() + axis_of(node, "dim");
    *axis = picking.count;
    if (!picking.gives_values && !node.attributes.flag("keepdim")) shape.erase(axis);
  }
  PortShapes shapes(node.op->results.size(), shape);
  return shapes;
}

template <class Key>
std::vector<Index> order_of(const std::vector<Key>& keys) {
  std::vector<Index> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return keys[i]; });
  return order;
}

}  // namespace

Picking::Picking(const Node& node)
    : lines(node.shape(0), axis_of(node, "dim")),
      largest_first(node.op->name == "argmax"),
      gives_values(node.op->results.size() == 2) {
  const Attributes& given = node.attributes;
  if (node.op->name == "sort") {
    count = lines.length;
    largest_first = given.flag("descending");
    is_stable = given.flag("stable");
  } else if (node.op->name == "topk") {
    count = given.integer("k");
    largest_first = given.flag("largest");
    is_sorted = given.flag("sorted");
  }
  if (count == 0 && node.shape(0).empty()) node.reject(0, "a k of 0 needs at least one axis");
  if (count > lines.length)
    node.reject(0, fmt::format("it needs at least {} along dim", counted(count, "element")));
}

Ranking::Ranking(std::span<const Element> elements, const Picking& picking) : picking_(picking) {
  // A NaN is the largest, except for argmin. It lies beyond the infinities.
  const long double nan_place =
      picking.gives_values || picking.largest_first ? INFINITY : -INFINITY;
  const auto key = [&](long double x, Index i) {
    constexpr long double largest = std::numeric_limits<long double>::max();
    const long double place = std::isnan(x) ? nan_place : std::clamp(x, -largest, largest);
    return Key{picking.largest_first ? -place : place, picking.is_stable ? i : 0};
  };
  std::vector<Key> true_keys;
  for (Index i = 0; const auto& [value, low, high] : elements) {
    const bool is_anything = low == -INFINITY && high == INFINITY;
    const auto [earliest, latest] =
        std::minmax({key(low, i), key(high, i), key(is_anything ? NAN : high, i)});
    earliest_.push_back(earliest);
    latest_.push_back(latest);
    true_keys.push_back(key(value, i++));
  }
  usual_ = order_of(true_keys);
  by_earliest_ = order_of(earliest_);
  by_latest_ = order_of(latest_);

  for (std::size_t i = 0; i < elements.size(); ++i) {
    const Index first = std::ranges::lower_bound(by_latest_, earliest_[i], {},
                                                 [&](Index j) { return latest_[j]; }) -
                        by_latest_.begin();
    const Index last = std::ranges::upper_bound(by_earliest_, latest_[i], {},
                                                [&](Index j) { return earliest_[j]; }) -
                       by_earliest_.begin() - 1;
    const bool moves_freely = !picking.is_sorted && first < picking.count;
    ranks_.emplace_back(moves_freely ? 0 : first,
                        moves_freely ? std::max(last, picking.count - 1) : last);
  }
}

std::pair<Index, Index> Ranking::enclosing(Index rank) const {
  if (!picking_.is_sorted) return {by_earliest_.front(), by_latest_[picking_.count - 1]};
  return {by_earliest_[rank], by_latest_[rank]};
}

bool Ranking::allows(std::span<const Index> picks) const {
  std::vector<bool> is_picked(usual_.size());
  Key reached{-INFINITY, 0};
  for (const Index pick : picks) {
    if (pick < 0 || pick >= std::ssize(usual_) || is_picked[pick]) return false;
    if (picking_.is_sorted && latest_[pick] < reached) return false;
    is_picked[pick] = true;
    reached = std::max(reached, earliest_[pick]);
  }
  return std::ranges::all_of(usual_,
                             [&](Index i) { return is_picked[i] || !(latest_[i] < reached); });
}

void add_to(Operators& operators) {
  const auto add = [&](std::string name, std::string summary, bool gives_values,
                       std::vector<Attribute> attributes) -> Operator& {
    attributes.push_back(Attribute::integer("dim", -1, "the axis"));
    std::vector<ResultPort> results{{gives_values ? "indices" : "output", false, DType::i64}};
    if (gives_values) results.insert(results.begin(), {"output", true});
    return operators.emplace_back(Operator{
        .name = std::move(name),
        .summary = std::move(summary),
        .inputs = {{.name = "data", .layout = "any shape", .differentiable = gives_values}},
        .results = std::move(results),
        .attributes = std::move(attributes),
        .result_shapes = result_shapes,
        .picks_indices = true,
        .has_kernels = false,
        .example_inputs = R"({"data": [5, 33]})"});
  };
  add("sort", "The elements in order along one axis, and their indices.", true,
      {Attribute::flag("descending", false, "the largest first"),
       Attribute::flag("stable", false, "equal elements keep their order")});
  add("topk", "The k largest elements along one axis, and their indices.", true,
      {Attribute::integer("k", {}, "how many").needed().at_least(0).at_most(max_elements),
       Attribute::flag("largest", true, "or else the smallest"),
       Attribute::flag("sorted", true, "or else in any order")})
      .example_attributes = R"({"k": 4})";
  const Attribute keepdim = Attribute::flag("keepdim", false, "leave the axis in, with size 1");
  add("argmax", "The index of the largest element along one axis.", false, {keepdim});
  add("argmin", "The index of the smallest element along one axis.", false, {keepdim});
}

}  // namespace consistency::ops::ordering
