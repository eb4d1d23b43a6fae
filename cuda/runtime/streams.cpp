#include <chrono>

#include "cuda/runtime/device.hpp"

using namespace consistency::cuda::runtime;

struct CUevent_st {
  Streams::Clock after;
  std::chrono::steady_clock::time_point time;
};

extern "C" {

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return guarded([&](Device& device) {
    *stream = device.make_stream("a stream of its own", (flags & cudaStreamNonBlocking) == 0);
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return guarded([&](Device& device) { device.watcher.streams.destroy(device.id_of(stream)); });
}

cudaError_t cudaStreamGetPriority(cudaStream_t /*stream*/, int* priority) {
  return give(priority, 0);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = -3;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return guarded([&](Device& device) { device.wait_for(stream); });
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
cudaError_t cudaDeviceSynchronize() {
  return guarded([](Device& device) { device.watcher.streams.synchronize_device(); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return guarded([&](Device& device) {
    require(event != nullptr, cudaErrorInvalidResourceHandle);
    device.watcher.streams.make_wait(device.id_of(stream), event->after);
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t /*stream*/, cudaHostFn_t function, void* argument) {
  function(argument);
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  return give(status, cudaStreamCaptureStatusNone);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* /*id*/, cudaGraph_t* /*graph*/,
                                     const cudaGraphNode_t** /*dependencies*/,
#if CUDART_VERSION >= 13000
                                     const cudaGraphEdgeData** /*edges*/,
#endif
                                     size_t* /*count*/) {
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* /*mode*/) {
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t /*stream*/, cudaStreamCaptureMode /*mode*/) {
  Device::get().watcher.refuse("the simulator cannot capture a CUDA graph. That needs a device");
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return give(event, new CUevent_st()); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return cudaEventCreate(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return guarded([&](Device& device) {
    require(event != nullptr, cudaErrorInvalidResourceHandle);
    *event = {device.watcher.streams.record(device.id_of(stream)),
              std::chrono::steady_clock::now()};
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return guarded([&](Device& device) {
    require(event != nullptr, cudaErrorInvalidResourceHandle);
    device.watcher.streams.make_host_wait(event->after);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (start == nullptr || end == nullptr) return last_error() = cudaErrorInvalidResourceHandle;
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(end->time - start->time).count());
}
}
