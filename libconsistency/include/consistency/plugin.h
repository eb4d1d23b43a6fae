/* The whole interface between consistency-check and a kernel in a shared library.
 *
 * A plug-in exports consistency_abi_version, and one or both of consistency_forward and
 * consistency_backward. It runs in a process of its own, one call at a time. Later versions only
 * add fields to the end of ConsistencyCall. */
#ifndef CONSISTENCY_PLUGIN_H
#define CONSISTENCY_PLUGIN_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C */
#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define CONSISTENCY_ABI_VERSION 1

#ifdef __cplusplus
#define CONSISTENCY_EXPORT extern "C" __attribute__((visibility("default"), used))
#else
#define CONSISTENCY_EXPORT __attribute__((visibility("default"), used))
#endif

enum {
  CONSISTENCY_OK = 0,
  /* From forward, the context cannot be tested. From backward, gradients are not compared. */
  CONSISTENCY_UNSUPPORTED = 1,
  CONSISTENCY_FAILED = 2
};

/* Borrowed for the call. `strides` is never null and counts elements, and `byte_offset` is 0.
 * Beside DLPack's own type codes, 6 is a boolean, 10 is fp8 e4m3, 12 is fp8 e5m2 and 14 is e8m0.
 * A tensor of four-bit elements comes as unsigned bytes, with half its last size. */
typedef struct {
  const char* name; /* "data", "output", "output.grad", "data.grad", or a buffer's */
  DLTensor tensor;
  int32_t adds; /* This gradient is to be added to what is there. */
} ConsistencyTensor;

/* `count` numbers, or a text. A flag is 0 or 1. An attribute that is switched off is left out. */
typedef struct {
  const char* name;
  const double* numbers;
  int32_t count;
  const char* text;
} ConsistencyAttribute;

typedef struct {
  size_t struct_size;
  const char* op; /* An operator's name, or "graph". */
  const ConsistencyTensor* tensors;
  int32_t tensor_count;
  const ConsistencyAttribute* attributes;
  int32_t attribute_count;
  void* stream;  /* A cudaStream_t. The device is synchronised after the call. */
  char* message; /* For the reason, unless the result is CONSISTENCY_OK. */
  size_t message_size;
} ConsistencyCall;

typedef int (*ConsistencyFunction)(const ConsistencyCall* call);

CONSISTENCY_EXPORT int consistency_abi_version(void); /* Returns CONSISTENCY_ABI_VERSION. */

/* Null for an absent input, and for a gradient that is not wanted. */
static inline const ConsistencyTensor* consistency_tensor(const ConsistencyCall* call,
                                                          const char* name) {
  for (int32_t i = 0; i < call->tensor_count; ++i) {
    if (strcmp(call->tensors[i].name, name) == 0) return &call->tensors[i];
  }
  return NULL;
}

static inline const ConsistencyAttribute* consistency_attribute(const ConsistencyCall* call,
                                                                const char* name) {
  for (int32_t i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i].name, name) == 0) return &call->attributes[i];
  }
  return NULL;
}
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
