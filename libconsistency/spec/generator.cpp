#include "libconsistency/spec/sections.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "libconsistency/random/numpy_stream.hpp"

namespace consistency::spec {
namespace {

constexpr Index max_skip = 10'000'000'000;

Generator::Skip read_skip(const Json& entry) {
  using Kind = Generator::Skip::Kind;
  entry.allow_only({"normal", "uniform", "uint32"}, "kind of draw");
  if (entry.items.size() != 1)
    entry.expected(R"(one kind of draw with its count, such as {"normal": 10})");
  const Json& count = entry.items.front();
  return {count.key == "normal"    ? Kind::normal
          : count.key == "uniform" ? Kind::uniform
                                   : Kind::uint32,
          static_cast<std::uint64_t>(count.as_integer(0, max_skip))};
}

/// The listed draws go first, and the others keep their order after them.
void reorder(const Json& order, Spec& spec) {
  const auto name_of_draw = [&](const Draw& draw) {
    return spec.program.tensors[draw.tensor].name;
  };
  auto next = spec.draws.begin();
  for (const Json& name : order.as_list()) {
    const auto draw = std::ranges::find(spec.draws, name.as_text(), name_of_draw);
    if (draw == spec.draws.end()) {
      Names known(spec.draws.size());
      std::ranges::transform(spec.draws, known.begin(), name_of_draw);
      name.fail(fmt::format("nothing called \"{}\" is drawn. {}", name.literal,
                            suggest(name.literal, known)));
    }
    if (draw < next) name.fail("this is listed twice. Keep one.");
    std::rotate(next++, draw, draw + 1);
  }
}

}  // namespace

void read_generator(const Json& root, Spec& spec) {
  const Json* const rng = root.find("rng");
  if (rng == nullptr) return;
  if (!rng->is(Json::Kind::object)) rng->expected(R"(an object, such as {"kind": "numpy"})");
  rng->allow_only({"kind", "order", "skip"});
  spec.generator.numpy = rng->require("kind", R"(Use "numpy" or "counter".)")
                             .as_choice({"counter", "numpy"}, "generator") == "numpy";

  const Json* const order = rng->find("order");
  const Json* const skip = rng->find("skip");
  if (!spec.generator.numpy && (order != nullptr || skip != nullptr)) {
    (order != nullptr ? order : skip)
        ->fail(
            R"(the counter generator draws each input on its own. Remove this, or use "kind": "numpy".)");
  }
  if (order != nullptr) reorder(*order, spec);
  if (skip == nullptr) return;
  for (const Json& entry : skip->as_list()) spec.generator.skips.push_back(read_skip(entry));
}

Seed read_seed(const Json& value, const Generator& generator) {
  const Seed seed = value.as_unsigned();
  if (generator.numpy && seed > NumpyStream::max_seed)
    value.expected("a seed below 2^32, as NumPy does");
  return seed;
}

}  // namespace consistency::spec
