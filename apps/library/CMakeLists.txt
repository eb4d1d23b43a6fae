add_library(consistency_check check.cpp)
add_library(consistency::check ALIAS consistency_check)
set_target_properties(consistency_check PROPERTIES EXPORT_NAME check)
target_compile_features(consistency_check INTERFACE cxx_std_17)
target_include_directories(consistency_check PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_definitions(consistency_check PUBLIC
  CONSISTENCY_RESOURCES="$<BUILD_INTERFACE:${CONSISTENCY_RESOURCES}>$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/consistency-check>")
target_link_libraries(consistency_check PRIVATE consistency_ops)
add_dependencies(consistency_check consistency_resources)
