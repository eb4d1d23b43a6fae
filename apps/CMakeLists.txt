file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(consistency_commands OBJECT ${sources})
set_target_properties(consistency_commands PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(arguments.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(consistency_commands PUBLIC consistency_ops PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(consistency_commands PRIVATE CONSISTENCY_VERSION="${PROJECT_VERSION}")

add_executable(consistency-check)
add_executable(consistency::consistency-check ALIAS consistency-check)
target_link_libraries(consistency-check PRIVATE consistency_commands)
set_target_properties(consistency-check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The GPU bundle and the tarball bring libraries along. RPATH, unlike RUNPATH, also serves their own needs.
set_target_properties(consistency-check PROPERTIES BUILD_RPATH "$ORIGIN/lib" INSTALL_RPATH "$ORIGIN/../lib/consistency-check/libraries")
target_link_options(consistency-check PRIVATE LINKER:--disable-new-dtags)

add_executable(worker worker/job.cpp worker/main.cpp worker/simulators.cpp)
set_target_properties(worker PROPERTIES UNITY_BUILD ON)
target_link_libraries(worker PRIVATE
  consistency_translated consistency_plugin Threads::Threads)
target_link_options(worker PRIVATE
  LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/worker/exports.list LINKER:--disable-new-dtags
  LINKER:--gc-sections)
set_target_properties(worker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CONSISTENCY_RESOURCES} BUILD_RPATH "$ORIGIN/..;$ORIGIN/libraries")
foreach(folder consistency_check consistency_check/adapters consistency_check/simulator consistency_check/simulator/site
    consistency_check/tracing consistency_check/worker)
  file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/${folder}/*.py)
  add_resources(python/${folder} ${modules})
endforeach()
add_dependencies(consistency_resources worker)
add_dependencies(consistency-check consistency_resources)

add_subdirectory(library)
