#include "ops/common/cpu.hpp"

#include "ops/indexing/op.hpp"

namespace consistency::ops::indexing {
namespace {

using namespace cpu;

/// Calls `visit(pick, its element of the table)`.
template <class Visit>
void for_each_pick(const Picks& picks, const Call& call, Visit visit) {
  const Index* const index = call.inputs[picks.index_port].as<Index>();
  for (Index pick = 0; pick < picks.count(); ++pick)
    visit(pick, picks.place(pick, index[picks.index_of(pick)]));
}

template <class A>
class Gather final : public Kernel {
 public:
  explicit Gather(const Node& node) : picks_(picks_of(node)) {}

  void forward(const Call& call) const override {
    const In<A> table(call.inputs[picks_.table_port]);
    Out<A> output(call.results[0]);
    for_each_pick(picks_, call, [&](Index pick, Index place) { output[pick] = table[place]; });
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    Out<A> table_grad(call.input_grads[picks_.table_port]);
    for_each_pick(picks_, call,
                  [&](Index pick, Index place) { table_grad[place] += incoming[pick]; });
  }

 private:
  Picks picks_;
};

template <class A>
class ScatterAdd final : public Kernel {
 public:
  explicit ScatterAdd(const Node& node) : picks_(picks_of(node)) {}

  void forward(const Call& call) const override {
    const In<A> src(call.inputs[port::src]);
    Out<A> output(call.results[0], call.inputs[port::data]);
    for_each_pick(picks_, call,
                  [&](Index pick, Index place) { output[place] += src[picks_.in_src(pick)]; });
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    if (Out<A> data_grad{call.input_grads[port::data]}) {
      for (Index i = 0; i < picks_.table_size; ++i) data_grad[i] += incoming[i];
    }
    if (Out<A> src_grad{call.input_grads[port::src]}) {
      for_each_pick(picks_, call, [&](Index pick, Index place) {
        src_grad[picks_.in_src(pick)] += incoming[place];
      });
    }
  }

 private:
  Picks picks_;
};

}  // namespace

void add_to(Kernels& kernels) {
  kernels.add<Gather>("embedding");
  kernels.add<Gather>("gather");
  kernels.add<ScatterAdd>("scatter_add");
}

}  // namespace consistency::ops::indexing
