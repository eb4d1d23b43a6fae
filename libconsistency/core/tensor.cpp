#include "libconsistency/core/tensor.hpp"

#include <cstring>
#include <stdexcept>

namespace consistency {

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      bytes_(new std::byte[static_cast<std::size_t>(size_) * size_of(dtype)]) {}

Tensor::Tensor(DType dtype, Shape shape, std::span<const double> values)
    : Tensor(dtype, std::move(shape)) {
  if (std::ssize(values) != size_) throw std::logic_error("the values do not fill the shape");
  for (Index i = 0; i < size_; ++i) set(i, values[i]);
}

SharedTensor stored_as(const SharedTensor& tensor, DType dtype) {
  if (tensor->dtype() == dtype) return tensor;
  Tensor converted(dtype, tensor->shape());
  convert(tensor->view(), converted.view());
  return share(std::move(converted));
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         std::memcmp(a.view().data, b.view().data, a.view().bytes()) == 0;
}

}  // namespace consistency
