#pragma once

#include <memory>
#include <span>
#include <vector>

#include "libconsistency/core/view.hpp"

namespace consistency {

/// A row-major array on the host that owns its elements. Drawn inputs and kernels' results are both
/// Tensors. Once filled, one is usually passed around read-only, as a SharedTensor.
class Tensor {
 public:
  /// The elements are left unset.
  Tensor(DType dtype, Shape shape);
  Tensor(DType dtype, Shape shape, std::span<const double> values);
  /// Takes over a block that has the elements somewhere in it.
  Tensor(DType dtype, Shape shape, std::unique_ptr<std::byte[]> block, std::byte* elements);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  Index size() const { return size_; }
  View view() const { return {elements_, dtype_, size_}; }

  double at(Index i) const {
    if (dtype_ == DType::f32) return view().as<float>()[i];
    return dtype_ == DType::f64 ? view().as<double>()[i] : converted_at(i);
  }

  void set(Index i, double value) {
    with_type(dtype_, [&]<class T>(T) { view().as<T>()[i] = static_cast<T>(value); });
  }

 private:
  double converted_at(Index i) const;

  DType dtype_;
  Shape shape_;
  Index size_;
  std::unique_ptr<std::byte[]> block_;
  std::byte* elements_;
};

/// Asks for huge pages for a large block, as NumPy does. Call it before touching the block.
void advise_huge_pages(std::span<std::byte> block);

using SharedTensor = std::shared_ptr<const Tensor>;

inline SharedTensor share(Tensor tensor) { return std::make_shared<Tensor>(std::move(tensor)); }

/// The tensor rounded to `dtype`; the same tensor where it has that type already.
SharedTensor stored_as(const SharedTensor& tensor, DType dtype);

/// Whether the two hold the same type and the same bits.
bool identical(const Tensor& a, const Tensor& b);

}  // namespace consistency
