#pragma once

#include <cstdint>

// Vector code that is chosen at run time. The compiler writes each variant from the same loops, and
// never reorders or fuses their arithmetic, so all give the same bits.
namespace consistency {

enum class Isa { baseline, avx2, avx512 };

/// The processor's widest instruction set, or a narrower one that $CONSISTENCY_ISA names.
extern const Isa chosen_isa;

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx2,fma,bmi2"), gnu::flatten]] auto run_on_avx2(const Body& body) {
  return body();
}

template <class Body>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,fma,bmi2"), gnu::flatten]] auto run_on_avx512(
    const Body& body) {
  return body();
}
#endif

/// Calls `body`, compiled for `chosen_isa` along with everything that can be inlined into it.
template <class Body>
auto vectorised(const Body& body) {
#ifdef __x86_64__
  if (chosen_isa == Isa::avx512) return run_on_avx512(body);
  if (chosen_isa == Isa::avx2) return run_on_avx2(body);
#endif
  return body();
}

/// Calls `body(i)` for each i below `count`, in vector code even if it has many choices in it. No
/// call may depend on another.
template <class Body>
void for_each_lane(std::int64_t count, const Body& body) {
  vectorised([&] {
    const Body own = body;  // So that no store can change it.
    const std::int64_t end = count;
#pragma omp simd
    for (std::int64_t i = 0; i < end; ++i) own(i);
  });
}

}  // namespace consistency
