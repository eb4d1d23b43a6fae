# Each folder holds op.cpp and reference.cpp. It may hold kernels in cpu.cpp and cuda.cu, and other .cpp files.
set(folders
  attention
  binary
  conv
  deform_conv2d
  descent
  functions
  grid
  indexing
  interpolate
  layout
  linear
  logic
  loss
  matmul
  norm
  ordering
  pool
  quantize
  reduction
  rmsprop
  roi_align
  rope
  scan
  softmax
  unary
)
if(CONSISTENCY_OPERATORS)
  string(REPLACE "," ";" folders ${CONSISTENCY_OPERATORS})
endif()

# Sets `units` to what compiles the file `name` of each folder that has one, `per_unit` folders at a
# time, and NAME_calls to the list of those folders for folders.hpp.
function(units_of name per_unit)
  file(GLOB present CONFIGURE_DEPENDS */${name})
  list(TRANSFORM folders REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/\\0/${name}" OUTPUT_VARIABLE wanted)
  set(files "")
  foreach(file IN LISTS wanted)
    if(file IN_LIST present)
      list(APPEND files ${file})
    endif()
  endforeach()
  list(TRANSFORM files REPLACE "^.*/([^/]+)/[^/]+$" "X(\\1)" OUTPUT_VARIABLE calls)
  list(JOIN calls " " calls)
  cmake_path(GET name STEM stem)
  set(${stem}_calls "${calls}" PARENT_SCOPE)

  if(CONSISTENCY_FEW_UNITS AND per_unit LESS 10)
    set(per_unit 10)
  endif()
  set(units ${files})
  if(per_unit GREATER 1)
    set(units "")
    list(LENGTH files count)
    math(EXPR last "${count} - 1")
    foreach(first RANGE 0 ${last} ${per_unit})
      list(SUBLIST files ${first} ${per_unit} includes)
      list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"\n")
      list(JOIN includes "" includes)
      file(CONFIGURE OUTPUT from_${first}/${name} CONTENT "${includes}")
      list(APPEND units ${CMAKE_CURRENT_BINARY_DIR}/from_${first}/${name})
    endforeach()
  endif()
  set(units ${units} PARENT_SCOPE)
endfunction()

list(TRANSFORM folders APPEND /*.cpp OUTPUT_VARIABLE patterns)
file(GLOB others CONFIGURE_DEPENDS common/*.cpp ${patterns})
list(FILTER others EXCLUDE REGEX "/(op|reference|cpu)\\.cpp$")
add_library(consistency_ops builtin.cpp mxnet_names.cpp adapters/libraries.cpp ${others})
precompile_standard_headers(consistency_ops)
if(NOT attention IN_LIST folders)
  target_sources(consistency_ops PRIVATE attention/op.cpp) # The adapters need its geometry.
endif()

# A file shares a unit with others where its headers would be most of its time.
units_of(op.cpp 30)
target_sources(consistency_ops PRIVATE ${units})
units_of(reference.cpp 1)
target_sources(consistency_ops PRIVATE ${units})
# g++ 12 misreads the copy of a small_vector of taps.
set_source_files_properties(${units} PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-array-bounds>)
units_of(cpu.cpp 1)
target_sources(consistency_ops PRIVATE ${units})
set_source_files_properties(${units} common/gemm.cpp PROPERTIES COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>")
units_of(cuda.cu 5)
foreach(unit IN LISTS units)
  add_cuda_source(consistency_ops ${unit})
endforeach()
configure_file(folders.hpp.in folders.hpp)

target_link_libraries(consistency_ops PUBLIC consistency consistency_cuda)

add_subdirectory(adapters)
