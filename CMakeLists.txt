cmake_minimum_required(VERSION 3.25)
project(consistency-check VERSION 0.1.0 LANGUAGES CXX)

option(CONSISTENCY_CUDA "Build the cuda backend where nvcc 12 or later is found" ON)
option(CONSISTENCY_ONEDNN "Build the onednn context where oneDNN is found" ON)
option(CONSISTENCY_CUDNN "Build the cudnn context where cuDNN 9 is found" ON)
option(CONSISTENCY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CONSISTENCY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CONSISTENCY_FUZZ "Build the libFuzzer targets, which need clang" OFF)
option(CONSISTENCY_FEW_UNITS "Compile the operators in few units: quicker, but not to rebuild" OFF)
set(CONSISTENCY_CUDA_HEADERS "" CACHE PATH "CUDA's headers, to build the PTX simulator without nvcc")
set(CONSISTENCY_OPERATORS "" CACHE STRING "The only folders of ops/ to build, with commas")

set(BUILD_SHARED_LIBS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(packaging/cmake/Nvcc.cmake)

# No fused multiply-adds unless a file asks: a seed must draw the same bits on every processor.
set(cxx_options -Wall -Wextra -Wpedantic -Wshadow -ffp-contract=off -fno-math-errno)
# At -O2 alone, g++ vectorises no loop that has a remainder or a choice in it.
list(APPEND cxx_options -fno-trapping-math -fopenmp-simd
  $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# Packing pairs of scalars stalls on the stores that made them, which doubles a reference's time.
list(APPEND cxx_options $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
# g++ 12 misreads the copy in Boost's small_vector.
list(APPEND cxx_options $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overread>)
if(CONSISTENCY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  list(APPEND cxx_options ${sanitizers} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()
if(CONSISTENCY_FUZZ)
  list(APPEND cxx_options -fsanitize=fuzzer-no-link)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

include(packaging/cmake/Dependencies.cmake)
include(packaging/cmake/ConsistencyTests.cmake)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# What the program needs beside it to run users' kernels: the worker, headers and Python modules.
set(CONSISTENCY_RESOURCES ${PROJECT_BINARY_DIR}/lib/consistency-check)
add_custom_target(consistency_resources)
function(add_resources folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${CONSISTENCY_RESOURCES}/${folder}/${name} COPYONLY)
  endforeach()
endfunction()

# Parsing these would be a good part of every unit's time. None of the project's own headers is among
# them, so no edit makes it again.
function(precompile_standard_headers target)
  set(headers algorithm array atomic chrono cmath deque filesystem functional map memory mutex
    numbers numeric optional set span string variant vector boost/container/small_vector.hpp
    fmt/format.h fmt/ranges.h ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
  target_precompile_headers(${target} PRIVATE ${headers})
endfunction()

function(unite_each_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

add_subdirectory(libconsistency)
add_subdirectory(cuda)
add_subdirectory(ops)
add_subdirectory(apps)
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(packaging)
endif()

if(CONSISTENCY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
