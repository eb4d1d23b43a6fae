#pragma once

#include <map>
#include <string>

#include "libconsistency/eval/node_args.hpp"

namespace consistency::reference {

template <class N>
struct Definition {
  void (*forward)(NodeArgs<N>&) = nullptr;
  void (*backward)(NodeArgs<N>&) = nullptr;
};

/// The reference of each operator, by its name, compiled for each number type. The catalogue holds
/// one, which the operators' folders fill.
class Definitions {
 public:
  /// `Reference<N>` is built from a NodeArgs, and has `forward()` and usually `backward()`.
  template <template <class> class Reference>
  void add(const std::string& op) {
    std::apply([](auto&... definition) { (bind<Reference>(definition), ...); }, by_operator_[op]);
  }

  template <class N>
  const Definition<N>& of(const Operator& op) const {
    return std::get<Definition<N>>(by_operator_.at(op.name));
  }

 private:
  template <template <class> class Reference, class N>
  static void bind(Definition<N>& definition) {
    definition.forward = [](NodeArgs<N>& args) { Reference<N>{args}.forward(); };
    if constexpr (requires(Reference<N> reference) { reference.backward(); }) {
      definition.backward = [](NodeArgs<N>& args) { Reference<N>{args}.backward(); };
    }
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): N is a type.
#define CONSISTENCY_DEFINITION(N) std::tuple<Definition<N>>(),
  using ForEachNumber =
      decltype(std::tuple_cat(CONSISTENCY_FOR_EACH_NUMBER(CONSISTENCY_DEFINITION) std::tuple()));
#undef CONSISTENCY_DEFINITION

  std::map<std::string, ForEachNumber> by_operator_;
};

}  // namespace consistency::reference
