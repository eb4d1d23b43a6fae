file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(consistency ${sources})

# Includes are written from the project's root, so each shows which layer it reaches into.
target_include_directories(consistency PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
target_include_directories(consistency SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
target_link_libraries(consistency
  PUBLIC Boost::headers fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::libzip Threads::Threads)
