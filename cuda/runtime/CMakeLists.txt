pkg_check_modules(compression REQUIRED IMPORTED_TARGET liblz4 libzstd)

# The few files of the core that it needs are compiled again, for a shared library.
set(core core/dtype.cpp core/shape.cpp core/tensor_core.cpp core/text.cpp core/vectorised.cpp
  external/process.cpp external/wire.cpp)
list(TRANSFORM core PREPEND ${PROJECT_SOURCE_DIR}/libconsistency/)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(consistency_runtime SHARED ${sources} ${core})
unite_each_folder(consistency_runtime ${sources} ${core})
target_include_directories(consistency_runtime SYSTEM PRIVATE ${CONSISTENCY_CUDA_HEADERS})
target_link_libraries(consistency_runtime PRIVATE consistency_ptx consistency_machine PkgConfig::compression)
target_link_options(consistency_runtime PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined LINKER:--disable-new-dtags LINKER:-Bsymbolic
  LINKER:-soname,libcuda.so.1) # It is the driver too, so whatever seeks that finds it loaded.
set_target_properties(consistency_runtime PROPERTIES OUTPUT_NAME simulated_cuda NO_SONAME ON
  LIBRARY_OUTPUT_DIRECTORY ${CONSISTENCY_RESOURCES}/simulator BUILD_RPATH "$ORIGIN/../..;$ORIGIN/../libraries")
add_dependencies(consistency_resources consistency_runtime)

# The linter seeks its settings beside the unit that it is given.
configure_file(.clang-tidy .clang-tidy COPYONLY)
