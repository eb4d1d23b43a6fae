#include "ops/common/cpu_statistics.hpp"
#include "ops/common/gemm.hpp"
#include "ops/conv/op.hpp"

namespace consistency::ops::conv {
namespace {

using namespace cpu;

/// im2col and a GEMM, for one group of one image at a time.
template <class A>
class Convolution final : public Kernel {
 public:
  explicit Convolution(const Node& node) : g_(node), positions_(g_.map.area()) {
    for (Index i = 0; i < g_.windows.taps() * positions_; ++i) {
      const Index pixel = g_.pixel(i % positions_, i / positions_);
      if (pixel == Windows::outside) continue;
      const bool goes_on = !runs_.empty() && i == runs_.back().entry + runs_.back().length &&
                           pixel == runs_.back().pixel + runs_.back().length * g_.windows.stride.w;
      ++(goes_on ? runs_.back() : runs_.emplace_back(Run{i, pixel, 0})).length;
    }
  }

  Contract contract() const override {
    return {.buffers = {{"columns", g_.depth() * positions_, dtype_of<A>, Buffer::Use::each_call}},
            .unread_backward = {"output"}};
  }

  void forward(const Call& call) const override {
    const In<A> data(call.inputs[port::data]);
    const In<A> bias(call.inputs[port::bias]);
    Out<A> output(call.results[0]);
    const Index area = g_.output_size().area();
    for (Index plane = 0; bias && plane < g_.count * g_.output_channels(); ++plane)
      std::fill_n(output.data() + plane * area, area, bias[plane % g_.output_channels()]);
    g_.is_transposed ? to_images(call, data.data(), output.data())
                     : to_maps(call, data.data(), output.data());
  }

  void backward(const Call& call) const override {
    const In<A> incoming(call.result_grads[0]);
    if (Out<A> data_grad{call.input_grads[port::data]}) {
      g_.is_transposed ? to_maps(call, incoming.data(), data_grad.data())
                       : to_images(call, incoming.data(), data_grad.data());
    }
    if (Out<A> weight_grad{call.input_grads[port::weight]}) {
      const In<A> data(call.inputs[port::data]);
      A* const columns = call.buffers[0].as<A>();
      for_each_group([&](Index image, Index map, Index filters) {
        im2col((g_.is_transposed ? incoming : data).data() + image, columns);
        gemm<A>(g_.group_filters(), g_.depth(), positions_,
                {(g_.is_transposed ? data : incoming).data() + map, positions_},
                {columns, 1, positions_}, {weight_grad.data() + filters, g_.depth()});
      });
    }
    Out<A> bias_grad(call.input_grads[port::bias]);
    const Index area = g_.output_size().area();
    for (Index plane = 0; bias_grad && plane < g_.count * g_.output_channels(); ++plane)
      bias_grad[plane % g_.output_channels()] +=
          tree_sum<A>(area, [&](Index k) { return incoming[plane * area + k]; });
  }

 private:
  /// Calls `visit` with where the group begins in the images, the maps and the weight.
  template <class Visit>
  void for_each_group(Visit visit) const {
    for (Index i = 0; i < g_.count * g_.groups; ++i) {
      visit(g_.image_plane(0, i * g_.group_channels()), g_.map_plane(0, i * g_.group_filters()),
            i % g_.groups * g_.group_filters() * g_.depth());
    }
  }

  /// Entries of one channel's columns whose pixels follow each other, a stride apart.
  struct Run {
    Index entry, pixel, length;
  };

  /// Calls `visit(column entry, pixel)` for each entry of a group's columns that is on the image,
  /// after `start(entries, count)` for each channel's.
  template <class Entry, class Pixel, class Start, class Visit>
  void for_each_entry(Entry* columns, Pixel* planes, Start start, Visit visit) const {
    const Index entries = g_.windows.taps() * positions_;
    const Index stride = g_.windows.stride.w;
    in_parallel(g_.group_channels(), grain_for(entries), [&](Index first, Index end) {
      vectorised([&] {
        for (Index channel = first; channel < end; ++channel) {
          start(columns + channel * entries, entries);
          for (const Run run : runs_) {
            Entry* __restrict const entry = columns + channel * entries + run.entry;
            Pixel* __restrict const pixel = planes + channel * g_.image.area() + run.pixel;
            for (Index i = 0; i < run.length; ++i) visit(entry[i], pixel[i * stride]);
          }
        }
      });
    });
  }

  void im2col(const A* planes, A* columns) const {
    for_each_entry(
        columns, planes, [](A* entries, Index count) { std::fill_n(entries, count, 0); },
        [](A& entry, A pixel) { entry = pixel; });
  }

  void col2im(const A* columns, A* planes) const {
    for_each_entry(
        columns, planes, [](const A* /*entries*/, Index /*count*/) {},
        [](A entry, A& pixel) { pixel += entry; });
  }

  void to_maps(const Call& call, const A* images, A* maps) const {
    const In<A> weight(call.inputs[port::weight]);
    A* const columns = call.buffers[0].as<A>();
    for_each_group([&](Index image, Index map, Index filters) {
      im2col(images + image, columns);
      gemm<A>(g_.group_filters(), positions_, g_.depth(), {weight.data() + filters, g_.depth()},
              {columns, positions_}, {maps + map, positions_});
    });
  }

  void to_images(const Call& call, const A* maps, A* images) const {
    const In<A> weight(call.inputs[port::weight]);
    A* const columns = call.buffers[0].as<A>();
    for_each_group([&](Index image, Index map, Index filters) {
      fill_in_parallel<A>(columns, g_.depth() * positions_, 0);
      gemm<A>(g_.depth(), positions_, g_.group_filters(), {weight.data() + filters, 1, g_.depth()},
              {maps + map, positions_}, {columns, positions_});
      col2im(columns, images + image);
    });
  }

  Geometry g_;
  Index positions_;
  std::vector<Run> runs_;
};

}  // namespace

void add_to(Kernels& kernels) {
  for (const char* op : {"conv2d", "conv_transpose2d"}) kernels.add<Convolution>(op);
}

}  // namespace consistency::ops::conv
