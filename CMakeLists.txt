cmake_minimum_required(VERSION 3.25)
project(consistency-check VERSION 0.1.0 LANGUAGES CXX)

option(CONSISTENCY_CUDA "Build the cuda backend where nvcc 12 or later is found" ON)
option(CONSISTENCY_ONEDNN "Build the onednn context where oneDNN 2 is found" ON)
option(CONSISTENCY_CUDNN "Build the cudnn context where cuDNN 9 is found" ON)
option(CONSISTENCY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CONSISTENCY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CONSISTENCY_FEW_UNITS "Compile all operators in four units: quicker, but not to rebuild" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

include(cuda/FindNvcc.cmake)

# No fused multiply-adds unless a file asks: a seed must draw the same bits on every processor.
set(cxx_options -Wall -Wextra -Wpedantic -Wshadow -ffp-contract=off -fno-math-errno)
# g++ 12 misreads the copy in Boost's small_vector.
list(APPEND cxx_options $<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overread>)
if(CONSISTENCY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  list(APPEND cxx_options ${sanitizers} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cxx_options}>")

set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

# What the program needs beside it to run users' kernels: the worker, headers and Python modules.
set(CONSISTENCY_RESOURCES ${PROJECT_BINARY_DIR}/lib/consistency-check)
add_custom_target(consistency_resources)
function(add_resources folder)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} ${CONSISTENCY_RESOURCES}/${folder}/${name} COPYONLY)
  endforeach()
endfunction()

add_subdirectory(libconsistency)
add_subdirectory(cuda)
add_subdirectory(ops)
add_subdirectory(apps)

if(CONSISTENCY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
