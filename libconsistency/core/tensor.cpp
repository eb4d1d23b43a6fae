#include "libconsistency/core/tensor.hpp"

#include <sys/mman.h>
#include <stdexcept>

namespace consistency {

Tensor::Tensor(DType dtype, Shape shape)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      block_(new std::byte[static_cast<std::size_t>(size_) * size_of(dtype)]),
      elements_(block_.get()) {
  advise_huge_pages({elements_, view().bytes()});
}

Tensor::Tensor(DType dtype, Shape shape, std::unique_ptr<std::byte[]> block, std::byte* elements)
    : dtype_(dtype),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      block_(std::move(block)),
      elements_(elements) {}

Tensor::Tensor(DType dtype, Shape shape, std::span<const double> values)
    : Tensor(dtype, std::move(shape)) {
  if (std::ssize(values) != size_) throw std::logic_error("the values do not fill the shape");
  for (Index i = 0; i < size_; ++i) set(i, values[i]);
}

double Tensor::converted_at(Index i) const {
  return with_type(dtype_, [&]<class T>(T) { return static_cast<double>(view().as<T>()[i]); });
}

void advise_huge_pages(std::span<std::byte> block) {
  constexpr std::size_t page = 4096;
  if (block.size() < 1024 * page) return;
  const std::size_t before = reinterpret_cast<std::uintptr_t>(block.data()) % page;
  madvise(block.data() - before, block.size() + before, MADV_HUGEPAGE);
}

SharedTensor stored_as(const SharedTensor& tensor, DType dtype) {
  if (tensor->dtype() == dtype) return tensor;
  Tensor converted(dtype, tensor->shape());
  convert(tensor->view(), converted.view());
  return share(std::move(converted));
}

bool identical(const Tensor& a, const Tensor& b) {
  return &a == &b ||
         (a.dtype() == b.dtype() && a.shape() == b.shape() && is_converted(a.view(), b.view()));
}

}  // namespace consistency
