# Tests of the C and C++ interfaces. They see the library as its users do.

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(sard_api_tests ${sources})
target_link_libraries(sard_api_tests PRIVATE sard sard_warnings sard::protozero GTest::gtest_main)
target_precompile_headers(sard_api_tests PRIVATE <filesystem> <gtest/gtest.h>)
target_compile_options(sard_api_tests PRIVATE -O0)
target_compile_definitions(sard_api_tests PRIVATE PLUGIN_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_test(NAME api COMMAND sard_api_tests)

file(GLOB plugins CONFIGURE_DEPENDS plugins/*.c)
foreach(source IN LISTS plugins)
  cmake_path(GET source STEM name)
  sard_plugin(${name} ${source})
  add_dependencies(sard_api_tests ${name})
endforeach()
