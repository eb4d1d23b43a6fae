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

/// The plain definition of each operator, for each number type.
class Definitions {
 public:
  /// `Reference<N>` is built from a scope, and has `forward()` and usually `backward()`.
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

  std::map<std::string, ForEachNumber<Definition>> by_operator_;
};

}  // namespace consistency::reference
