# Enables the CUDA language, and sets CONSISTENCY_HAS_NVCC, where an nvcc that knows C++20 exists.
set(CONSISTENCY_HAS_NVCC OFF)
if(CONSISTENCY_CUDA)
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc PATHS /usr/local/cuda/bin)
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
    if(nvcc_banner MATCHES "release ([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 12)
      set(CONSISTENCY_HAS_NVCC ON)
    endif()
  endif()
endif()

if(NOT CONSISTENCY_HAS_NVCC)
  message(STATUS "Left out: the built-in kernels for a real GPU, which need nvcc 12 or later")
  return()
endif()

# Machine code for Ampere to Hopper; the driver compiles the PTX for any other device from Turing on.
# All come from one PTX, which halves nvcc's time.
if(NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  string(APPEND CMAKE_CUDA_FLAGS " -arch=compute_75 -code=compute_75,sm_80,sm_90")
endif()
enable_language(CUDA)
# CMake 3.25 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;-lineinfo;-Xfatbin=-compress-all>")
