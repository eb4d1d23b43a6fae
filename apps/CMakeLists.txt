add_executable(consistency-check
  arguments.cpp check.cpp console.cpp contexts.cpp init.cpp main.cpp ops.cpp spec_files.cpp validate.cpp)
target_link_libraries(consistency-check PRIVATE consistency_ops CLI11::CLI11)
target_compile_definitions(consistency-check PRIVATE CONSISTENCY_VERSION="${PROJECT_VERSION}")
set_target_properties(consistency-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The GPU bundle keeps its libraries in lib/. RPATH, unlike RUNPATH, also serves their own needs.
set_target_properties(consistency-check PROPERTIES BUILD_RPATH "$ORIGIN/lib")
target_link_options(consistency-check PRIVATE LINKER:--disable-new-dtags)
