#include "ops/common/formulas.hpp"
#include "ops/matmul/op.hpp"

namespace consistency::ops::matmul {
namespace {

using namespace reference;

template <class N>
struct Reference {
  using Entries = std::function<N(Index batch, Index, Index)>;

  Scope<N>& scope;
  const Geometry g = geometry_of(scope.node);

  N a(Index batch, Index row, Index k) const {
    return scope.inputs[port::a][g.a.start(batch) + g.a.place(row, k)];
  }
  N b(Index batch, Index k, Index column) const {
    return scope.inputs[port::b][g.b.start(batch) + g.b.place(k, column)];
  }
  Index in_output(Index batch, Index row, Index column) const {
    return g.output_start(batch) + row * g.columns() + column;
  }

  void forward() {
    for (Index batch = 0; batch < g.batches(); ++batch) {
      scope.contract(
          g.rows(), g.columns(), g.depth(), [&](Index row, Index k) { return a(batch, row, k); },
          [&](Index k, Index column) { return b(batch, k, column); },
          [&](Index row, Index column, Sum<N>& sum) {
            scope.results[0].set(in_output(batch, row, column), sum);
          });
    }
  }

  void backward() {
    const Entries incoming = [&](Index batch, Index row, Index column) {
      return scope.result_grads[0][in_output(batch, row, column)];
    };
    gradient(scope.input_grads[port::a], g.a, g.columns(), incoming,
             [&](Index batch, Index column, Index k) { return b(batch, k, column); });
    gradient(
        scope.input_grads[port::b], g.b, g.rows(),
        [&](Index batch, Index k, Index row) { return a(batch, row, k); }, incoming);
  }

  /// A matrix that several batches use gets the sum of their products, which frameworks store
  /// first.
  void gradient(const Writer<N>& target, const Factor& factor, Index depth, const Entries& left,
                const Entries& right) {
    const Split& uses = factor.batches.uses;
    for (Index matrix = 0; target && matrix < uses.results(); ++matrix) {
      const auto batch = [&](Index use) { return uses.kept(matrix) + uses.reduced(use); };
      scope.contract(
          factor.rows, factor.columns, uses.terms() * depth,
          [&](Index row, Index k) { return left(batch(k / depth), row, k % depth); },
          [&](Index k, Index column) { return right(batch(k / depth), k % depth, column); },
          [&](Index row, Index column, Sum<N>& sum) {
            for (Index use = 0; N::tracks_error && uses.terms() > 1 && use < uses.terms(); ++use) {
              sum += error_of_storing(sum_of<N>(depth, [&](Index k) {
                return left(batch(use), row, k) * right(batch(use), k, column);
              }));
            }
            target.set(matrix * factor.size() + factor.place(row, column), sum);
          });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("matmul"); }

}  // namespace consistency::ops::matmul
