#include "libconsistency/core/vectorised.hpp"

#include <cstdlib>
#include <string_view>

namespace consistency {

const Isa chosen_isa = [] {
#ifdef __x86_64__
  const char* const variable = std::getenv("CONSISTENCY_ISA");
  const std::string_view limit = variable == nullptr ? "" : variable;
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  if (has_avx2 && limit != "baseline")
    return has_avx512 && limit != "avx2" ? Isa::avx512 : Isa::avx2;
#endif
  return Isa::baseline;
}();

}  // namespace consistency
