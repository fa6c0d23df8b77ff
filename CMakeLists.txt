cmake_minimum_required(VERSION 3.24)
project(Sard VERSION 0.1.0 LANGUAGES C CXX)

option(SARD_BUILD_PYTHON "Build the Python package" OFF)
option(SARD_BUILD_TESTS "Build the C++ tests and benchmarks" OFF)
option(SARD_IMAGE_MODULE "Build the module that ImageDecoder loads" ON)
option(SARD_TEXT_LIBRARIES "Build the operators that need RE2 or utf8proc" ON)
option(SARD_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
option(SARD_VERIFY_PASSES "Verify the graph after each pass, as debug builds do" OFF)

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)

if(SARD_BUILD_TESTS)
  enable_testing()
endif()

add_subdirectory(src)
add_subdirectory(cli)
if(SARD_BUILD_PYTHON)
  add_subdirectory(python)
endif()
