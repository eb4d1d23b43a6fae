find_package(Catch2 REQUIRED)
include(Catch)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp unit/*.cpp operators/*.cpp check/*.cpp)
add_executable(tests ${sources})
add_simulated_source(tests unit/simulator_test.cu)
# Most of the tests' build time would go into optimising assertion macros.
target_compile_options(tests PRIVATE -O0)
# Much of the rest goes into Catch2's header and templates, which a unit compiles once.
unite_each_folder(tests ${sources})
set_source_files_properties(support/main.cpp unit/ptx_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(TARGET Catch2::Catch2WithMain)
  set_source_files_properties(support/main.cpp PROPERTIES HEADER_FILE_ONLY ON)
  target_link_libraries(tests PRIVATE Catch2::Catch2WithMain)
endif()

target_link_libraries(tests PRIVATE consistency_check consistency_ptx consistency_ops Catch2::Catch2 nlohmann_json::nlohmann_json
  PkgConfig::libzip)
target_compile_definitions(tests PRIVATE
  CONSISTENCY_SOURCE_DIR="${PROJECT_SOURCE_DIR}" CONSISTENCY_BINARY_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(tests consistency-check)
catch_discover_tests(tests PROPERTIES SKIP_REGULAR_EXPRESSION "Skipping this test:")

foreach(bench draw measured_tensor_cores quiet tensor_cores tightness)
  add_executable(${bench} EXCLUDE_FROM_ALL bench/${bench}.cpp)
  target_link_libraries(${bench} PRIVATE consistency_ops)
endforeach()
set_target_properties(draw PROPERTIES EXCLUDE_FROM_ALL OFF) # The peers' tests use it.
target_sources(tensor_cores PRIVATE support/tensor_core_kernels.cpp)

add_subdirectory(fuzz)
add_subdirectory(watched)
