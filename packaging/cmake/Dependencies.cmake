# What the libraries link. An installed package finds these again, unless only its program is wanted.
set(Boost_USE_STATIC_LIBS ON CACHE BOOL "Link Boost.Context statically")
find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)
find_package(fmt 9 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
if(CONSISTENCY_HAS_NVCC)
  find_package(CUDAToolkit REQUIRED)
endif()

# BLIS is safe to call from several threads, and its serial build starts none of its own.
find_path(BLIS_INCLUDE_DIR blis.h PATH_SUFFIXES blis-serial blis REQUIRED)
find_library(BLIS_LIBRARY NAMES libblis.a blis PATH_SUFFIXES blis-serial REQUIRED)
if(NOT TARGET BLIS::blis)
  add_library(BLIS::blis UNKNOWN IMPORTED)
  set_target_properties(BLIS::blis PROPERTIES
    IMPORTED_LOCATION ${BLIS_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${BLIS_INCLUDE_DIR})
endif()
