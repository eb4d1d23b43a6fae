file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(consistency ${sources})

# Each folder compiles as one unit, since the standard headers are most of a small file's time.
set_target_properties(consistency PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME folder)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()

# Includes are written from the project's root, so each shows which layer it reaches into.
target_include_directories(consistency PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
target_include_directories(consistency SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
target_link_libraries(consistency
  PUBLIC Boost::headers fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::libzip Threads::Threads)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
add_library(consistency_plugin INTERFACE)
target_include_directories(consistency_plugin INTERFACE include)
target_include_directories(consistency_plugin SYSTEM INTERFACE ${DLPACK_INCLUDE_DIR})
add_resources(include/consistency include/consistency/glue.hpp include/consistency/plugin.h)
add_resources(include/dlpack ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h)
