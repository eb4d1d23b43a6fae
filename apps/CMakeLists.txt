file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(consistency-check ${sources})
set_target_properties(consistency-check PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(consistency-check PRIVATE consistency_ops CLI11::CLI11)
target_compile_definitions(consistency-check PRIVATE CONSISTENCY_VERSION="${PROJECT_VERSION}")
set_target_properties(consistency-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The GPU bundle keeps its libraries in lib/. RPATH, unlike RUNPATH, also serves their own needs.
set_target_properties(consistency-check PROPERTIES BUILD_RPATH "$ORIGIN/lib")
target_link_options(consistency-check PRIVATE LINKER:--disable-new-dtags)
