#include "libconsistency/eval/definitions.hpp"
#include "libconsistency/eval/possible_values.hpp"
#include "libconsistency/numbers/codes.hpp"
#include "ops/logic/op.hpp"

namespace consistency::ops::logic {
namespace {

using namespace reference;

/// A node's inputs, stretched to the result's shape.
template <class N>
struct Operands {
  NodeArgs<N>& args;
  const std::string& op = args.node.op->name;
  const Shape shape = common_shape(args.node);
  const std::vector<Broadcast> inputs = [this] {
    std::vector<Broadcast> all;
    for (const std::optional<Shape>& input : args.node.input_shapes)
      all.emplace_back(input.value(), shape);
    return all;
  }();

  N number(int port, Index i) const { return args.inputs[port][inputs[port].source(i)]; }
  PossibleValues<N> integer(int port, Index i) const {
    return {args.inputs[port], inputs[port].source(i)};
  }
  PossibleValues<N> truth(int port, Index i) const {
    return {args.inputs[port], inputs[port].source(i), 0, 1};
  }

  template <class Value>
  void fill_result(Value value) {
    args.fill(args.results[0], element_count(shape), value);
  }
};

template <class N>
struct Comparison {
  NodeArgs<N>& args;
  Operands<N> in{args};
  const N if_less = holds_for({"lt", "le", "ne"}), if_equal = holds_for({"eq", "le", "ge"}),
          if_greater = holds_for({"gt", "ge", "ne"}), if_unordered = holds_for({"ne"});

  N holds_for(const Names& ops) const { return args.whole(contains(ops, in.op) ? 1 : 0); }

  void forward() {
    in.fill_result([&](Index i) {
      const N a = in.number(0, i), b = in.number(1, i);
      if (std::isnan(a.value()) || std::isnan(b.value()))
        return assuming_no_doubt(assuming_no_doubt(if_unordered, a), b);
      const BranchSite site{"the left side", "the right side", 0, in.inputs[0].source(i)};
      if (if_less.value() == if_equal.value())
        return is_less(b, a, site).pick(if_greater, if_equal);
      if (if_greater.value() == if_equal.value())
        return is_less(a, b, site).pick(if_less, if_equal);
      return is_less(a, b, site).pick(if_less, is_less(b, a, site).pick(if_greater, if_equal));
    });
  }

  /// `answer`, unless `x` could be anything, NaN or not.
  static N assuming_no_doubt(const N& answer, const N& x) {
    if constexpr (N::tracks_error) {
      if (const auto [low, high] = x.reach(); low == -INFINITY && high == INFINITY)
        return N::either(answer, 1 - answer, x.ambiguity_at(x.value(), {"the input", "NaN"}));
    }
    return answer;
  }
};

template <class N>
struct IsNan {
  NodeArgs<N>& args;

  void forward() {
    args.fill(args.results[0], element_count(args.node.shape(0)), [&](Index i) {
      const N x = args.inputs[0][i];
      return Comparison<N>::assuming_no_doubt(args.whole(std::isnan(x.value()) ? 1 : 0), x);
    });
  }
};

/// NaN where the result is undefined. It is a long double since a shift may leave i64's range.
using IntegerRule = long double (*)(Index a, Index b);

IntegerRule rule_of(const std::string& op) {
  using Wide = long double;
  if (op == "logical_not") return [](Index a, Index /*b*/) -> Wide { return 1 - a; };
  if (op.ends_with("_and")) return [](Index a, Index b) -> Wide { return a & b; };
  if (op.ends_with("_or")) return [](Index a, Index b) -> Wide { return a | b; };
  if (op.ends_with("_xor")) return [](Index a, Index b) -> Wide { return a ^ b; };
  if (op == "left_shift")
    return [](Index a, Index b) {
      return b < 0 || b > 63 ? Wide{NAN} : std::ldexp(static_cast<Wide>(a), static_cast<int>(b));
    };
  if (op == "right_shift")
    return [](Index a, Index b) { return b < 0 || b > 63 ? Wide{NAN} : static_cast<Wide>(a >> b); };
  return [](Index a, Index b) { return b == 0 ? Wide{NAN} : std::floor(static_cast<Wide>(a) / b); };
}

template <class N>
struct OfIntegers {
  NodeArgs<N>& args;
  Operands<N> in{args};
  const IntegerRule rule = rule_of(in.op);
  const bool is_logical = in.op.starts_with("logical"), is_shift = in.op.ends_with("shift");

  void forward() {
    const int last = static_cast<int>(args.inputs.size()) - 1;
    in.fill_result([&](Index i) {
      const auto read = [&](int port) {
        return is_logical ? in.truth(port, i) : in.integer(port, i);
      };
      const auto given = [&](Index a) {
        if (last == 0) return args.exactly(rule(a, 0));
        return read(last).select([&](Index b) { return args.exactly(rule(a, b)); });
      };
      return is_shift ? read(0).select_by_ends(given) : read(0).select(given);
    });
  }
};

template <class N>
struct Where {
  NodeArgs<N>& args;
  Operands<N> in{args};

  static int port_for(Index condition) { return condition != 0 ? 1 : 2; }

  void forward() {
    in.fill_result([&](Index i) {
      return in.truth(0, i).select(
          [&](Index condition) { return in.number(port_for(condition), i); });
    });
  }

  void backward() {
    for (const int port : {1, 2}) {
      const Split& uses = in.inputs[port].uses;
      args.fill(args.input_grads[port], uses.results(), [&](Index element) {
        Sum<N> sum = args.sum();
        for (Index use = 0; use < uses.terms(); ++use) {
          const Index i = uses.kept(element) + uses.reduced(use);
          sum += in.truth(0, i).select([&](Index condition) {
            return port_for(condition) == port ? args.result_grads[0][i] : args.zero;
          });
        }
        return sum;
      });
    }
  }
};

template <class N>
struct Bitcast {
  NodeArgs<N>& args;
  const DType from = parse_dtype(args.node.attributes.choice("from")).value(),
              to = parse_dtype(args.node.attributes.choice("to")).value();

  double converted(double value) const { return value_of_bits(to, bits_of_value(from, value)); }

  void forward() {
    args.fill(args.results[0], element_count(args.node.shape(0)), [&](Index i) {
      if (!is_float(from)) {
        return PossibleValues<N>(args.inputs[0], i).select([&](Index bits) {
          return args.exactly(converted(static_cast<double>(bits)));
        });
      }
      // A float's bits rise with its size, and a NaN may have any.
      const N x = args.inputs[0][i];
      const auto [low, high] = x.reach();
      if (std::isnan(x.value()) || (!x.is_exact() && (is_float(to) || low * high <= 0)))
        return x.estimated(converted(static_cast<double>(x.value())), INFINITY);
      if (x.is_exact()) return args.exactly(converted(static_cast<double>(x.value())));
      const double sign = low < 0 ? -1 : 1;
      return stepped(sign < 0 ? -x : x, [&](double size) { return converted(sign * size); },
                     {"the input", "a step of its type"});
    });
  }
};

}  // namespace

void add_to(Definitions& definitions) {
  for (const char* op : {"eq", "ne", "lt", "le", "gt", "ge"}) definitions.add<Comparison>(op);
  for (const char* op : {"logical_not", "logical_and", "logical_or", "logical_xor", "bitwise_and",
                         "bitwise_or", "bitwise_xor", "left_shift", "right_shift", "floor_divide"})
    definitions.add<OfIntegers>(op);
  definitions.add<IsNan>("isnan");
  definitions.add<Bitcast>("bitcast");
  definitions.add<Where>("where");
}

}  // namespace consistency::ops::logic
