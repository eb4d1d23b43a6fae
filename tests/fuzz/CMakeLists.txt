# Each NAME_fuzzer.cpp is a fuzzer. Any compiler can compile them, so that the linter sees them.
file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
add_custom_target(fuzzers)

add_library(fuzz_support STATIC EXCLUDE_FROM_ALL tensor_files.cpp)
target_link_libraries(fuzz_support PUBLIC consistency_ptx consistency_ops)
target_compile_definitions(fuzz_support PUBLIC CONSISTENCY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()

# No reader calls a kernel or a reference, and instrumenting them would be most of the build.
if(CONSISTENCY_FUZZ)
  get_target_property(computing consistency_ops SOURCES)
  list(FILTER computing INCLUDE REGEX "/(reference|cpu|cuda)\\.[a-z.]+$")
  set_source_files_properties(${computing} TARGET_DIRECTORY consistency_ops
    PROPERTIES COMPILE_OPTIONS "-O0;-g0;-fno-sanitize=all" SKIP_PRECOMPILE_HEADERS ON)
endif()
