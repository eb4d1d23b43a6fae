# Each folder holds op.cpp, reference.cpp, cpu.cpp and cuda.cu.
set(folders
  attention
  binary
  conv
  deform_conv2d
  descent
  grid
  indexing
  interpolate
  layout
  linear
  matmul
  norm
  pool
  reduction
  rmsprop
  roi_align
  rope
  scan
  softmax
  unary
)

list(TRANSFORM folders REPLACE ".+" "X(\\0)" OUTPUT_VARIABLE folder_calls)
list(JOIN folder_calls " " folder_calls)
configure_file(folders.hpp.in folders.hpp)

file(GLOB common CONFIGURE_DEPENDS common/*.cpp)
add_library(consistency_ops builtin.cpp mxnet_names.cpp adapters/libraries.cpp ${common})
list(TRANSFORM folders PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE units)
if(CONSISTENCY_FEW_UNITS)
  foreach(file op.cpp reference.cpp cpu.cpp cuda.cu)
    list(TRANSFORM units REPLACE ".+" "#include \"\\0/${file}\"\n" OUTPUT_VARIABLE includes)
    list(JOIN includes "" includes)
    file(CONFIGURE OUTPUT all/${file} CONTENT "${includes}")
  endforeach()
  set(units ${CMAKE_CURRENT_BINARY_DIR}/all)
endif()
foreach(unit IN LISTS units)
  target_sources(consistency_ops PRIVATE ${unit}/op.cpp ${unit}/reference.cpp ${unit}/cpu.cpp)
  add_cuda_source(consistency_ops ${unit}/cuda.cu)
  set_source_files_properties(${unit}/cpu.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
endforeach()

target_link_libraries(consistency_ops PUBLIC consistency consistency_cuda)
set_source_files_properties(common/gemm.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")

add_subdirectory(adapters)
