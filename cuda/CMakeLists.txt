# Builds one kernel source as C++, for the simulator.
function(add_simulated_source target source)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  cmake_path(GET source FILENAME name)
  set(wrapper ${CMAKE_CURRENT_BINARY_DIR}/${folder}/${name}.sim.cpp)
  file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"${source}\"\n")
  target_sources(${target} PRIVATE ${wrapper})
  # g++ fuses multiply-adds only when it optimises, and some tunings hold it back in loops.
  set_source_files_properties(${wrapper} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
    "$<IF:$<CONFIG:Release>,-O2,-O1>;$<$<CXX_COMPILER_ID:GNU>:-fexpensive-optimizations>;-ffp-contract=fast;$<$<CXX_COMPILER_ID:GNU>:--param=avoid-fma-max-bits=0>")
endfunction()

# Builds it for the simulator and, where there is nvcc, for the device.
function(add_cuda_source target source)
  add_simulated_source(${target} ${source})
  if(CONSISTENCY_HAS_NVCC)
    target_sources(${target} PRIVATE ${source})
  endif()
endfunction()

# What the simulator's runtime, a shared library, has in common with the programs.
function(add_shareable_library target kind)
  add_library(${target} ${kind} ${ARGN})
  unite_each_folder(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC Boost::headers fmt::fmt ${CMAKE_DL_LIBS})
endfunction()

add_shareable_library(consistency_machine OBJECT machine/grid.cpp machine/memory.cpp machine/rendezvous.cpp)
file(GLOB sources CONFIGURE_DEPENDS checks/*.cpp)
add_shareable_library(consistency_watcher STATIC ${sources})
set_source_files_properties(checks/replies.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(consistency_watcher PRIVATE nlohmann_json::nlohmann_json)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ptx/*.cpp)
add_shareable_library(consistency_ptx STATIC ${sources})
target_link_libraries(consistency_ptx PUBLIC consistency_watcher)

file(GLOB sources CONFIGURE_DEPENDS source/*.cpp)
add_library(consistency_cuda ${sources} machine/device.cpp machine/fiber.cpp machine/scheduler.cpp
  $<TARGET_OBJECTS:consistency_machine>)
set_target_properties(consistency_cuda PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP source)
add_cuda_source(consistency_cuda kernels/blocks.cu)
target_link_libraries(consistency_cuda PUBLIC consistency PRIVATE Boost::context)

if(CONSISTENCY_HAS_NVCC)
  target_sources(consistency_cuda PRIVATE device/check.cpp device/device.cpp)
  target_link_libraries(consistency_cuda PRIVATE CUDA::cudart_static)
  set(CONSISTENCY_CUDA_HEADERS ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(consistency_cuda PRIVATE device/absent.cpp)
endif()
if(CONSISTENCY_CUDA_HEADERS)
  add_subdirectory(runtime)
else()
  message(STATUS "Left out: the PTX simulator, which needs nvcc or CONSISTENCY_CUDA_HEADERS")
endif()

# It is loaded into compilers, so it takes none of the project's options, such as the sanitizers.
add_library(consistency_file_log MODULE source/preload/file_log.cpp)
set_target_properties(consistency_file_log PROPERTIES
  COMPILE_OPTIONS "-Wall;-Wextra;-fno-exceptions" LINK_OPTIONS LINKER:--as-needed
  LIBRARY_OUTPUT_DIRECTORY ${CONSISTENCY_RESOURCES}/preload)
target_link_libraries(consistency_file_log PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(consistency_resources consistency_file_log)

# Objects, since only the kernels that it loads refer to most of them.
file(GLOB sources CONFIGURE_DEPENDS translated/*.cpp)
add_library(consistency_translated OBJECT ${sources})
set_target_properties(consistency_translated PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(consistency_translated PUBLIC consistency_watcher consistency_cuda)

# The headers that users' files get on the simulator.
set(simulated include/cuda-sim)
file(GLOB headers CONFIGURE_DEPENDS include/*.h)
add_resources(${simulated} ${headers})
file(GLOB headers CONFIGURE_DEPENDS include/simulated/*.h)
add_resources(${simulated}/simulated ${headers})
add_resources(${simulated}/cub include/cub/cub.cuh)
add_resources(${simulated}/cuda/machine machine/scheduler.hpp)
add_resources(${simulated}/cuda/translated translated/runtime.hpp)
add_resources(${simulated}/libconsistency/core ../libconsistency/core/small_float.hpp)
function(add_header_aliases header)
  foreach(alias IN LISTS ARGN)
    file(CONFIGURE OUTPUT ${CONSISTENCY_RESOURCES}/${simulated}/${alias} CONTENT "#include <${header}>\n")
  endforeach()
endfunction()
add_header_aliases(cuda_runtime.h cuda.h cuda_runtime_api.h device_launch_parameters.h
  device_functions.h math_constants.h vector_types.h vector_functions.h driver_types.h)
add_header_aliases(cublas_v2.h cublas.h cublasLt.h)
add_header_aliases(cooperative_groups.h cooperative_groups/reduce.h cooperative_groups/scan.h)
add_header_aliases(cub/cub.cuh cub/block/block_reduce.cuh cub/warp/warp_reduce.cuh cub/util_type.cuh)

add_library(consistency_simulated_headers OBJECT include/all_headers.cpp)
target_include_directories(consistency_simulated_headers PRIVATE include)
target_link_libraries(consistency_simulated_headers PRIVATE consistency consistency_plugin)
