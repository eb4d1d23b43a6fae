#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) \
  ((condition) ? void() : (std::printf("line %d: not %s\n", __LINE__, #condition), std::exit(2)))

template <class T>
T* managed(std::size_t count) {
  T* memory = nullptr;
  EXPECT(cudaMallocManaged(&memory, count * sizeof(T)) == cudaSuccess);
  return memory;
}
