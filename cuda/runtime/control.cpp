#include "cuda/runtime/control.h"

#include <cstring>

#include "cuda/checks/replies.hpp"
#include "cuda/runtime/device.hpp"

using namespace consistency;
using namespace consistency::cuda;
using namespace consistency::cuda::runtime;

namespace {

/// The call in hand.
struct {
  cudaStream_t own_stream = nullptr, stream = nullptr;
  std::vector<std::pair<Region*, void*>> lent;
  std::string reply;
} call;

}  // namespace

void consistency_sim_serve(int socket) { Device::get().socket = socket; }

void* consistency_sim_begin_call(uint64_t schedule, int has_own_stream) {
  guarded([&](Device& device) {
    device.seed = schedule;
    device.forget_notes();
    device.watcher.streams.synchronize_device();
    if (call.own_stream == nullptr)
      call.own_stream = device.make_stream("the caller's stream", false);
    call.stream = has_own_stream != 0 ? call.own_stream : nullptr;
  });
  return call.stream;
}

void* consistency_sim_lend(void* bytes, size_t size, size_t lead) {
  void* address = nullptr;
  guarded([&](Device& device) {
    Region* const region =
        device.memory.allocate({"a tensor", Region::Space::global, 1}, size, lead);
    if (region == nullptr) throw std::bad_alloc();
    call.lent.emplace_back(region, bytes);
    address = std::bit_cast<void*>(region->address);
    device.enqueue(call.stream, [] { return "the work before the call"; });
    std::memcpy(device.transferred(address, size, true), bytes, size);
    // A kernel that is given no stream can rely only on an idle device.
    if (call.stream == nullptr) device.wait_for(nullptr);
  });
  return address;
}

void consistency_sim_name(void* address, const char* name, size_t element_bytes, size_t axes,
                          const int64_t* shape, const int64_t* strides) {
  guarded([&](Device& device) {
    Region* const region = device.memory.region_near(address);
    if (region == nullptr || region->offset_of(address) != 0 || !region->shape.empty()) return;
    region->name = name;
    region->element_bytes = element_bytes;
    region->shape.assign(shape, shape + axes);
    region->strides.assign(strides, strides + axes);
  });
}

const char* consistency_sim_end_call() {
  guarded([](Device& device) {
    if (call.stream == nullptr) device.watcher.streams.synchronize_device();
    device.enqueue(call.stream, [] { return "the work after the call"; });
    for (const auto& [region, bytes] : call.lent)
      std::memcpy(bytes,
                  device.transferred(std::bit_cast<void*>(region->address), region->bytes, false),
                  region->bytes);
    device.watcher.streams.synchronize_device();
    for (const auto& [region, bytes] : std::exchange(call.lent, {})) device.memory.release(*region);
    call.reply = checks::notes_reply(device.notes(), device.took_fast_math);
  });
  return call.reply.c_str();
}

void consistency_sim_enqueue(void* stream, const char* name) {
  guarded([&](Device& device) {
    device.enqueue(static_cast<cudaStream_t>(stream), [text = std::string(name)] { return text; });
  });
}

void* consistency_sim_touch(void* address, size_t size, int is_written) {
  void* bytes = nullptr;
  guarded([&](Device& device) { bytes = device.transferred(address, size, is_written != 0); });
  return bytes;
}

void* consistency_sim_load(const char* ptx, const char* name) {
  ptx::Kernel* kernel = nullptr;
  guarded([&](Device& device) {
    kernel = (new ptx::Image(ptx, device))->kernel(name);
    if (kernel == nullptr) throw CannotTest(std::string("its PTX has no kernel ") + name);
    ptx::follow_loads(*kernel);
    kernel->dynamic_shared_limit =
        device.architecture.max_shared_bytes - kernel->static_shared_bytes;
  });
  return kernel;
}

int consistency_sim_launch(void* kernel, const unsigned* sizes, size_t shared_bytes, void* stream,
                           int is_cooperative, const uint64_t* arguments, size_t count) {
  return guarded([&](Device& device) {
    const auto& loaded = *static_cast<const ptx::Kernel*>(kernel);
    std::vector<uint64_t> values(arguments, arguments + count);
    require(count <= loaded.parameters.size());
    values.resize(loaded.parameters.size());
    std::vector<void*> pointers;
    for (const ptx::Parameter& parameter : loaded.parameters) {
      if (parameter.bytes > 8) throw CannotTest(loaded.name + " takes a struct, as TMA does");
      pointers.push_back(&values[pointers.size()]);
    }
    launch(device, loaded,
           {{sizes[0], sizes[1], sizes[2]},
            {sizes[3], sizes[4], sizes[5]},
            shared_bytes,
            static_cast<cudaStream_t>(stream),
            [] { return "a line of Python"; },
            is_cooperative != 0},
           pointers.data());
  });
}

uint64_t consistency_sim_instructions() { return Device::get().instructions; }
