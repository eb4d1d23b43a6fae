#pragma once

#include <stddef.h>
#include <stdint.h>

// What the workers call in the simulator's runtime, beside CUDA's own functions. The Python worker
// calls these through ctypes, so they take only numbers and pointers.
extern "C" {

/// From now on a fault or a refusal is sent to this socket, and ends the process.
void consistency_sim_serve(int socket);

/// A function that `library` needs and nothing defines then ends the run with its name, if it is
/// ever called. `library` is dlopen's handle.
void consistency_sim_adopt(void* library);

/// Starts one call of a kernel. Gives the stream that the tensors come and go on: a non-blocking
/// one, or without `has_own_stream` the default.
void* consistency_sim_begin_call(uint64_t schedule, int has_own_stream);

/// Copies a tensor to the device, `lead` bytes past an aligned address, and gives its address.
void* consistency_sim_lend(void* bytes, size_t size, size_t lead);

/// Makes reports name the allocation at `address`, and its elements, unless it has a shape already.
void consistency_sim_name(void* address, const char* name, size_t element_bytes, size_t axes,
                          const int64_t* shape, const int64_t* strides);

/// Copies back all that was lent, and frees it. Gives the worker's reply, until the next call.
const char* consistency_sim_end_call();

/// Starts one of PyTorch's own operators on a stream. It runs on the CPU, through
/// `consistency_sim_touch`.
void consistency_sim_enqueue(void* stream, const char* name);

/// Checks that the operator may use these bytes, and gives where they really are.
void* consistency_sim_touch(void* address, size_t size, int is_written);

/// Loads a module of Triton's for good, and gives its kernel of this name.
void* consistency_sim_load(const char* ptx, const char* name);

/// `sizes` are the grid's three and the block's three. Each argument has eight bytes, and a
/// parameter that has none gets zeros.
int consistency_sim_launch(void* kernel, const unsigned* sizes, size_t shared_bytes, void* stream,
                           int is_cooperative, const uint64_t* arguments, size_t count);

/// How many instructions the warps of all launches have run.
uint64_t consistency_sim_instructions();
}
