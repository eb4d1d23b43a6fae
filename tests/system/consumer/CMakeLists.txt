# A project that uses the library: an installed one, or with -DREPOSITORY=URL, one that it fetches.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(consistency GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(consistency)
else()
  find_package(consistency 0.1 REQUIRED)
endif()

find_package(GTest REQUIRED)
add_executable(kernel_test kernel_test.cpp)
target_link_libraries(kernel_test PRIVATE consistency::check GTest::gtest_main)

enable_testing()
add_test(NAME kernel_test COMMAND kernel_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
consistency_add_tests(SPECS specs ARGS --seeds 0..2)
consistency_add_tests(SPECS specs/source.json PREFIX "without_a_device." SKIP_UNTESTED
  ARGS --context cuda:f32 PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)
