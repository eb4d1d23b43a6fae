#include "ops/common/formulas.hpp"
#include "ops/matmul/op.hpp"

namespace consistency::ops::matmul {
namespace {

using namespace reference;

template <class N>
struct Reference {
  /// The matrices of one tensor, for each batch of the output.
  struct Matrices {
    const Reader<N>& elements;
    std::function<Index(Index batch)> start;
    Index row_stride, column_stride;

    Matrices transposed() const { return {elements, start, column_stride, row_stride}; }
    auto row(Index batch, Index number) const {
      return run_of(elements, start(batch) + number * row_stride, column_stride);
    }
  };

  NodeArgs<N>& args;
  const Geometry g = geometry_of(args.node);

  Matrices input(int port, const Factor& factor) const {
    return {args.inputs[port], [&factor](Index batch) { return factor.start(batch); },
            factor.row_stride(), factor.column_stride()};
  }

  void forward() {
    const Matrices a = input(port::a, g.a);
    const Matrices b = input(port::b, g.b).transposed();
    for (Index batch = 0; batch < g.batches(); ++batch) {
      const Index first = g.output_start(batch);
      args.contract(args.results[0], {g.rows(), g.columns(), g.depth()},
                    {g.depth(), [&](Index row, Index /*only*/) { return a.row(batch, row); }},
                    {g.depth(), [&](Index column, Index /*only*/) { return b.row(batch, column); }},
                    [&](Index row, Index column) { return first + row * g.columns() + column; });
    }
  }

  void backward() {
    const Matrices incoming{args.result_grads[0],
                            [&](Index batch) { return g.output_start(batch); }, g.columns(), 1};
    gradient(args.input_grads[port::a], g.a, g.columns(), incoming, input(port::b, g.b));
    gradient(args.input_grads[port::b], g.b, g.rows(), input(port::a, g.a).transposed(),
             incoming.transposed());
  }

  /// `left` times the transpose of `right`. A matrix that several batches use gets the sum of their
  /// products, which frameworks store first.
  void gradient(const Writer<N>& target, const Factor& factor, Index depth, const Matrices& left,
                const Matrices& right) {
    const Split& uses = factor.batches.uses;
    ContractionSize size{factor.rows, factor.columns, uses.terms() * depth};
    if (N::tracks_error && target && uses.terms() > 1 && args.stores_intermediates())
      size.stored_parts = {depth, args.arithmetic.dtype};
    for (Index matrix = 0; target && matrix < uses.results(); ++matrix) {
      const auto batch = [&](Index use) { return uses.kept(matrix) + uses.reduced(use); };
      args.contract(target, size,
                    {depth, [&](Index row, Index use) { return left.row(batch(use), row); }},
                    {depth, [&](Index column, Index use) { return right.row(batch(use), column); }},
                    [&](Index row, Index column) {
                      return matrix * factor.size() + factor.place(row, column);
                    });
    }
  }
};

}  // namespace

void add_to(Definitions& definitions) { definitions.add<Reference>("matmul"); }

}  // namespace consistency::ops::matmul
