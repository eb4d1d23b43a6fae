#include "cuda/kernels/kernels.cuh"
#include "ops/indexing/op.hpp"

namespace consistency::ops::indexing {
namespace {

using namespace gpu;

// `in_list` gives a pick's element in the tensor that is not the table.

template <class A>
__global__ void gather(Picks picks, const Index* index, In<A> table, Strided in_list, Out<A> list) {
  for (const Index pick : grid_stride(picks.count()))
    list.store(in_list(pick), table[picks.place(pick, index[picks.index_of(pick)])]);
}

template <class A>
__global__ void scatter(Picks picks, const Index* index, In<A> list, Strided in_list, A* table) {
  for (const Index pick : grid_stride(picks.count()))
    atomicAdd(&table[picks.place(pick, index[picks.index_of(pick)])], list[in_list(pick)]);
}

template <class A>
class Gather final : public Kernel {
 public:
  explicit Gather(const Node& node) : picks_(picks_of(node)), in_order_({picks_.count()}, {1}) {}

  Contract contract() const override {
    return {{{"table sums", picks_.table_size, dtype_of<A>, Buffer::Use::backward, true}}};
  }

  void forward(const Call& call) const override {
    launch_threads<gather<A>>(picks_.count(), picks_, call.inputs[picks_.index_port].as<Index>(),
                              In<A>(call.inputs[picks_.table_port]), in_order_,
                              Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    launch_threads<scatter<A>>(picks_.count(), picks_, call.inputs[picks_.index_port].as<Index>(),
                               In<A>(call.result_grads[0]), in_order_, call.buffers[0].as<A>());
    commit<A>(call.buffers[0], call.input_grads[picks_.table_port]);
  }

 private:
  Picks picks_;
  Strided in_order_;
};

template <class A>
class ScatterAdd final : public Kernel {
 public:
  explicit ScatterAdd(const Node& node) : picks_(picks_of(node)) {}

  Contract contract() const override {
    return {.buffers = {{"table sums", picks_.table_size, dtype_of<A>, Buffer::Use::forward}},
            .zeroed = {"src.grad"}};
  }

  void forward(const Call& call) const override {
    const View& sums = call.buffers[0];
    copy(sums.size, In<A>(call.inputs[port::data]), Out<A>(sums));
    launch_threads<scatter<A>>(picks_.count(), picks_, call.inputs[port::index].as<Index>(),
                               In<A>(call.inputs[port::src]), picks_.in_src, sums.as<A>());
    copy(sums.size, In<A>(sums), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    if (const Gradient& data_grad = call.input_grads[port::data])
      copy(picks_.table_size, incoming, Out<A>(data_grad));
    if (const Gradient& src_grad = call.input_grads[port::src]) {
      launch_threads<gather<A>>(picks_.count(), picks_, call.inputs[port::index].as<Index>(),
                                incoming, picks_.in_src, Out<A>(src_grad));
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
