#include "libconsistency/core/parallel.hpp"

#include <exception>

namespace consistency {

void ThreadTeam::run(Index count, const std::function<void(Index)>& task) {
  const auto threads = static_cast<int>(size());
  if (threads == 1) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }

  const ThreadTeam alone(1);
  std::exception_ptr failure;
#pragma omp parallel for num_threads(threads) schedule(guided)
  for (Index i = 0; i < count; ++i) {
    try {
      task(i);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace consistency
