#pragma once

#include <functional>
#include <memory>

#include "apps/worker/job.hpp"
#include "libconsistency/random/stream.hpp"

namespace consistency::worker {

/// One of the two ways to run a plug-in's CUDA without a device.
class Simulator {
 public:
  /// Gets where each of the job's tensors starts, and the stream.
  using Call = std::function<void(const std::vector<std::byte*>&, void*)>;

  virtual ~Simulator() = default;

  /// As dlopen.
  virtual void* load(const char* library) = 0;
  /// Copies each tensor into an allocation of its own, calls, and copies them back. Gives the
  /// reply.
  virtual std::string run(const Job& job, std::byte* memory, Seed schedule, const Call& call) = 0;
};

/// For a library that nvcc built.
std::unique_ptr<Simulator> ptx_simulator(const char* runtime);
/// For one that g++ built from a translation.
std::unique_ptr<Simulator> translated_simulator();

}  // namespace consistency::worker
