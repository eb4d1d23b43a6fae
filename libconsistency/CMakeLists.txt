file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(consistency ${sources})

# Each folder compiles as one unit, since the standard headers are most of a small file's time.
unite_each_folder(consistency ${sources})
precompile_standard_headers(consistency)

# The HTML report's style and script are compiled in.
file(READ report/html/page.css page_style)
file(READ report/html/page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/html/page.css report/html/page.js)
configure_file(report/html/assets.hpp.in report/html/assets.hpp @ONLY)

# Includes are written from the project's root, so each shows which layer it reaches into.
target_include_directories(consistency PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR};${PROJECT_BINARY_DIR}>")
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# Apart, for their heavy headers.
set_source_files_properties(core/blas.cpp report/rate.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# So that the worker can leave out all that it does not use, the BLAS above all.
target_compile_options(consistency PRIVATE -ffunction-sections)
target_include_directories(consistency SYSTEM PRIVATE
  ${RANDOM123_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
# From its header alone, so that there is nothing more to link.
target_compile_definitions(consistency PRIVATE XXH_INLINE_ALL)
target_link_libraries(consistency
  PUBLIC Boost::headers fmt::fmt
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> BLIS::blis OpenMP::OpenMP_CXX
          PkgConfig::libzip Threads::Threads ${CMAKE_DL_LIBS})

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
add_library(consistency_plugin INTERFACE)
target_include_directories(consistency_plugin INTERFACE include)
target_include_directories(consistency_plugin SYSTEM INTERFACE ${DLPACK_INCLUDE_DIR})
add_resources(include/consistency include/consistency/glue.hpp include/consistency/plugin.h)
add_resources(include/dlpack ${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h)
