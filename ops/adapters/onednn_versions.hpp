#pragma once

#include <dnnl.hpp>
#include <tuple>

// All that differs between oneDNN 2 and 3.
namespace consistency::adapters::onednn {

#if DNNL_VERSION_MAJOR >= 3

using SoftmaxForward = dnnl::softmax_forward;
using SoftmaxBackward = dnnl::softmax_backward;
using PoolingForward = dnnl::pooling_forward;
using PoolingBackward = dnnl::pooling_backward;

inline dnnl::memory::dims dims_of(const dnnl::memory::desc& of) { return of.get_dims(); }
inline dnnl::memory::data_type type_of(const dnnl::memory::desc& of) { return of.get_data_type(); }

/// A tensor that oneDNN 2 takes to be like the one before it.
inline auto since_3(const dnnl::memory::desc& tensor) { return std::tuple(tensor); }

template <class Primitive>
auto describe(const dnnl::engine& engine, const auto& arguments, const auto&... hint) {
  return std::make_from_tuple<typename Primitive::primitive_desc>(
      std::tuple_cat(std::tuple(engine), arguments, std::tuple(hint...)));
}

inline auto describe_concat(const dnnl::engine& engine, const dnnl::memory::desc& whole, int axis,
                            const std::vector<dnnl::memory::desc>& parts) {
  return dnnl::concat::primitive_desc(engine, whole, axis, parts);
}

#else

using SoftmaxForward = dnnl::softmax_v2_forward;
using SoftmaxBackward = dnnl::softmax_v2_backward;
using PoolingForward = dnnl::pooling_v2_forward;
using PoolingBackward = dnnl::pooling_v2_backward;

inline dnnl::memory::dims dims_of(const dnnl::memory::desc& of) { return of.dims(); }
inline dnnl::memory::data_type type_of(const dnnl::memory::desc& of) { return of.data_type(); }

inline auto since_3(const dnnl::memory::desc& /*tensor*/) { return std::tuple(); }

template <class Primitive>
auto describe(const dnnl::engine& engine, const auto& arguments, const auto&... hint) {
  return typename Primitive::primitive_desc(
      std::make_from_tuple<typename Primitive::desc>(arguments), engine, hint...);
}

inline auto describe_concat(const dnnl::engine& engine, const dnnl::memory::desc& whole, int axis,
                            const std::vector<dnnl::memory::desc>& parts) {
  return dnnl::concat::primitive_desc(whole, axis, parts, engine);
}

#endif

}  // namespace consistency::adapters::onednn
