# The program again, with its built-in CUDA kernels compiled as users' are, so that the simulator
# watches them. These objects come first, so the linker takes them in place of the plain ones.
add_executable(translate EXCLUDE_FROM_ALL translate.cpp)
target_link_libraries(translate PRIVATE consistency_cuda)

file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/ops/*/cuda.cu ${PROJECT_SOURCE_DIR}/cuda/kernels/*.cu)
list(TRANSFORM kernels REPLACE ".+" "#include \"\\0\"\n")
list(JOIN kernels "" kernels)
file(CONFIGURE OUTPUT kernels.cpp
  CONTENT "#define CONSISTENCY_OTHER_TARGET \"tests/watched/target.hpp\"\n${kernels}")
add_custom_command(OUTPUT kernels.o DEPENDS translate DEPFILE kernels.d
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -E -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/cuda/include
    -MMD -MF kernels.d -MT ${CMAKE_CURRENT_BINARY_DIR}/kernels.o kernels.cpp -o kernels.ii
  COMMAND translate kernels.ii
  COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -O1 -g1 -fno-tree-loop-im -fsanitize=thread
    --param=tsan-instrument-func-entry-exit=0 -c kernels.ii -o kernels.o)

add_executable(watched-check EXCLUDE_FROM_ALL device.cpp kernels.o)
target_link_libraries(watched-check PRIVATE consistency_commands consistency_translated)

# And once more with CUDA's shared runtime, so that `simulate` can run nvcc's PTX of those kernels.
if(CONSISTENCY_HAS_NVCC)
  add_executable(ptx-check EXCLUDE_FROM_ALL)
  target_link_libraries(ptx-check PRIVATE -Wl,--no-as-needed CUDA::cudart consistency_commands)
endif()
