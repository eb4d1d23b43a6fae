/* A plug-in for mul on matrices. Each macro plants a fault. */
#include <consistency/plugin.h>
#include <stdio.h>

#ifndef VERSION
#define VERSION CONSISTENCY_ABI_VERSION
#endif

static float* at(const ConsistencyTensor* of, int64_t i) {
#ifndef IGNORES_STRIDES
  const int64_t columns = of->tensor.shape[1];
  i = i / columns * of->tensor.strides[0] + i % columns * of->tensor.strides[1];
#endif
  return (float*)of->tensor.data + i;
}

static int multiply(const ConsistencyCall* call, const char* into, const char* x, const char* y,
                    float factor) {
  const ConsistencyTensor* out = consistency_tensor(call, into);
  if (consistency_tensor(call, "b") == NULL) {
    snprintf(call->message, call->message_size, "it has only mul");
    return CONSISTENCY_UNSUPPORTED;
  }
  for (int64_t i = 0; out != NULL && i < out->tensor.shape[0] * out->tensor.shape[1]; ++i) {
    float value =
        factor * *at(consistency_tensor(call, x), i) * *at(consistency_tensor(call, y), i);
#ifndef IGNORES_ADD
    if (out->adds) value += *at(out, i);
#endif
    *at(out, i) = value;
  }
  return CONSISTENCY_OK;
}

CONSISTENCY_EXPORT int consistency_abi_version(void) { return VERSION; }
CONSISTENCY_EXPORT int consistency_forward(const ConsistencyCall* call) {
  return multiply(call, "output", "a", "b", 1);
}
CONSISTENCY_EXPORT int doubled_forward(const ConsistencyCall* call) {
  return multiply(call, "output", "a", "b", 2);
}

CONSISTENCY_EXPORT int consistency_backward(const ConsistencyCall* call) {
  return multiply(call, "a.grad", "output.grad", "b", 1) |
         multiply(call, "b.grad", "output.grad", "a", 1);
}
