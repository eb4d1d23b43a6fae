#pragma once

#include <algorithm>
#include <vector>

#include "libconsistency/backend/kernel.hpp"
#include "libconsistency/core/parallel.hpp"

// CPU kernels are templates over the type A that they compute in. A tensor stored in another type
// is converted on the way in and on the way out, so the inner loops see plain arrays.
namespace consistency::ops::cpu {

using Kernels = KernelsOf<struct CpuTag>;

/// A tensor's elements as an array of A. False where the tensor is absent.
template <class A>
class In {
 public:
  explicit In(const View& view) : present_(view), data_(view.as<A>()) {
    if (!view || view.dtype == dtype_of<A>) return;
    converted_.resize(view.size);
    convert(view, {converted_.data(), dtype_of<A>, view.size});
    data_ = converted_.data();
  }
  In(const In&) = delete;
  In& operator=(const In&) = delete;

  explicit operator bool() const { return present_; }
  const A* data() const { return data_; }
  A operator[](Index i) const { return data_[i]; }

 private:
  bool present_;
  const A* data_;
  std::vector<A> converted_;
};

/// A result or gradient as an array of A. If the tensor has another dtype, the destructor converts
/// the array into it. False where the tensor is not wanted.
template <class A>
class Out {
 public:
  static constexpr struct Unset {
  } unset{};

  /// For a kernel that sets every element.
  Out(const View& target, Unset /*tag*/) : target_(target), data_(target.as<A>()) {
    if (!is_staged()) return;
    staged_.resize(target.size);
    data_ = staged_.data();
  }

  /// Starts from the values of `start`, or from zeros.
  explicit Out(const View& target, const View& start = {}) : Out(target, unset) {
    if (start && start.data != data_) convert(start, {data_, dtype_of<A>, target.size});
    if (!start) fill_in_parallel(data_, target.size, A{0});
  }

  /// Starts from the existing gradient under `add`, so a kernel always accumulates.
  explicit Out(const Gradient& gradient)
      : Out(gradient ? gradient.view : View{},
            gradient.req == GradReq::add ? gradient.view : View{}) {}

  Out(const Out&) = delete;
  Out& operator=(const Out&) = delete;

  ~Out() {
    if (is_staged()) convert({data_, dtype_of<A>, target_.size}, target_);
  }

  explicit operator bool() const { return static_cast<bool>(target_); }
  A* data() { return data_; }
  A& operator[](Index i) { return data_[i]; }

 private:
  bool is_staged() const { return target_ && target_.dtype != dtype_of<A>; }

  View target_;
  A* data_;
  std::vector<A> staged_;
};

}  // namespace consistency::ops::cpu
