add_executable(consistency-check
  arguments.cpp check.cpp console.cpp contexts.cpp init.cpp main.cpp ops.cpp spec_files.cpp validate.cpp)
target_link_libraries(consistency-check PRIVATE consistency_ops CLI11::CLI11)
target_compile_definitions(consistency-check PRIVATE CONSISTENCY_VERSION="${PROJECT_VERSION}")
set_target_properties(consistency-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
