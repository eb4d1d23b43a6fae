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
  set_source_files_properties(${wrapper} PROPERTIES COMPILE_OPTIONS
    "-O2;-ffp-contract=fast;$<$<CXX_COMPILER_ID:GNU>:--param=avoid-fma-max-bits=0>")
endfunction()

# Builds it for the simulator and, where there is nvcc, for the device.
function(add_cuda_source target source)
  add_simulated_source(${target} ${source})
  if(CONSISTENCY_HAS_NVCC)
    target_sources(${target} PRIVATE ${source})
  endif()
endfunction()

add_library(consistency_cuda sim/device.cpp sim/fiber.cpp sim/scheduler.cpp)
add_cuda_source(consistency_cuda kernels/blocks.cu)
target_link_libraries(consistency_cuda PUBLIC consistency PRIVATE Boost::context)

if(CONSISTENCY_HAS_NVCC)
  find_package(CUDAToolkit REQUIRED)
  target_sources(consistency_cuda PRIVATE device/check.cpp device/device.cpp)
  target_link_libraries(consistency_cuda PRIVATE CUDA::cudart_static)
else()
  target_sources(consistency_cuda PRIVATE device/absent.cpp)
endif()
