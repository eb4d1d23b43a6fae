#include "ops/common/bilinear.cuh"
#include "ops/roi_align/op.hpp"

namespace consistency::ops::roi_align {
namespace {

using namespace gpu;

/// One axis of one bin.
template <class A>
struct Side {
  A start;
  A length;
  int samples;

  __device__ Side(const Geometry& g, A first, A last, Index bin, Index bins) {
    const auto scale = static_cast<A>(g.scale);
    const A shift = g.aligned ? A{0.5} : A{0};
    const A box_start = first * scale - shift;
    A box_length = last * scale - shift - box_start;
    if (!g.aligned) box_length = fmax(box_length, A{1});
    length = box_length / static_cast<A>(bins);
    start = box_start + static_cast<A>(bin) * length;
    samples =
        g.sampling_ratio > 0 ? static_cast<int>(g.sampling_ratio) : static_cast<int>(ceil(length));
  }

  __device__ A coordinate(int sample) const {
    return start + (static_cast<A>(sample) + A{0.5}) * length / static_cast<A>(samples);
  }
};

/// The bin behind one element of the output.
template <class A>
class Bin {
 public:
  __device__ Bin(const Geometry& g, const In<A>& rois, Index element)
      : Bin(g, rois, element, element / g.bins.area() / g.images.channels * roi_length) {}

  __device__ Index plane() const { return plane_; }
  __device__ A count() const {
    return fmax(static_cast<A>(y_.samples) * static_cast<A>(x_.samples), A{1});
  }

  template <class Visit>
  __device__ void for_each_sample(Visit visit) const {
    const auto height = static_cast<A>(size_.h);
    const auto width = static_cast<A>(size_.w);
    for (int i = 0; i < y_.samples; ++i) {
      const A y = y_.coordinate(i);
      if (y < -1 || y > height) continue;
      for (int j = 0; j < x_.samples; ++j) {
        const A x = x_.coordinate(j);
        if (x < -1 || x > width) continue;
        visit(Bilinear<A>(fmin(fmax(y, A{0}), height - 1), fmin(fmax(x, A{0}), width - 1), size_));
      }
    }
  }

 private:
  __device__ Bin(const Geometry& g, const In<A>& rois, Index element, Index roi)
      : size_(g.images.size),
        plane_(g.images.plane(static_cast<Index>(rois[roi]),
                              element / g.bins.area() % g.images.channels)),
        y_(g, rois[roi + 2], rois[roi + 4], element / g.bins.w % g.bins.h, g.bins.h),
        x_(g, rois[roi + 1], rois[roi + 3], element % g.bins.w, g.bins.w) {}

  Pair size_;
  Index plane_;
  Side<A> y_, x_;
};

template <class A>
__global__ void average_bins(Geometry g, In<A> data, In<A> rois, Out<A> output) {
  for (const Index i : grid_stride(g.output_elements())) {
    const Bin<A> bin(g, rois, i);
    A sum = 0;
    bin.for_each_sample(
        [&](const Bilinear<A>& point) { sum += point.value(point.load(data, bin.plane())); });
    output.store(i, sum / bin.count());
  }
}

template <class A>
__global__ void scatter_bins(Geometry g, In<A> output_grad, In<A> rois, A* data_grad) {
  for (const Index i : grid_stride(g.output_elements())) {
    const Bin<A> bin(g, rois, i);
    const A share = output_grad[i] / bin.count();
    bin.for_each_sample(
        [&](const Bilinear<A>& point) { point.scatter(data_grad + bin.plane(), share); });
  }
}

template <class A>
class Align final : public Kernel {
 public:
  explicit Align(const Node& node) : g_(node) {}

  Contract contract() const override {
    return {
        .buffers = {{"data_sums", g_.images.elements(), dtype_of<A>, Buffer::Use::backward, true}}};
  }

  void forward(const Call& call) const override {
    launch_threads<average_bins<A>>(g_.output_elements(), g_, In<A>(call.inputs[port::data]),
                                    In<A>(call.inputs[port::rois]), Out<A>(call.results[0]));
  }

  void backward(const Call& call) const override {
    launch_threads<scatter_bins<A>>(g_.output_elements(), g_, In<A>(call.result_grads[0]),
                                    In<A>(call.inputs[port::rois]), call.buffers[0].as<A>());
    commit<A>(call.buffers[0], call.input_grads[port::data]);
  }

 private:
  Geometry g_;
};

}  // namespace

void add_to(Kernels& kernels) { kernels.add<Align>("roi_align"); }

}  // namespace consistency::ops::roi_align
