# Tests of the library in a long-lived process, and the quick part of the sanitizers' tests.

set(sources_of_tests server_test.cc bound_runs_test.cc counted_heap.cc ../api/test_models.cc)
set(test_libraries sard_warnings sard::protozero GTest::gtest_main)

add_executable(sard_server_tests ${sources_of_tests})
target_link_libraries(sard_server_tests PRIVATE sard ${test_libraries})
target_compile_options(sard_server_tests PRIVATE -O0)
sard_compile_by_folder(sard_server_tests)
add_test(NAME server COMMAND sard_server_tests)

add_executable(fail_allocations fail_allocations.cc counted_heap.cc)
target_link_libraries(fail_allocations PRIVATE sard sard_warnings)

if(SARD_SANITIZE STREQUAL thread)
  # clang++ would add ThreadSanitizer's operators new and delete, which clash with the counted ones.
  set_target_properties(sard_server_tests fail_allocations PROPERTIES LINKER_LANGUAGE C)
endif()

# Compiles only some folders of src/ again, with a sanitizer. The archive supplies the others.
add_library(sard_archive STATIC EXCLUDE_FROM_ALL)
target_link_libraries(sard_archive PRIVATE sard_engine sard_kernels)

function(sard_partly_sanitized name sanitizers)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.cc")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
  add_executable(${name} EXCLUDE_FROM_ALL ${sources_of_tests} ${sources}
    ${PROJECT_BINARY_DIR}/src/version.cc)
  target_link_libraries(${name} PRIVATE sard_archive sard_internal ${test_libraries})
  target_compile_options(${name} PRIVATE -O0 -g1 -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_compile_definitions(${name} PRIVATE SARD_PARTLY_SANITIZED)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers} LINKER:--gc-sections)
  sard_compile_by_folder(${name})
endfunction()

sard_partly_sanitized(sard_quick_address address base tensor ir onnx runtime)
sard_partly_sanitized(sard_quick_thread thread base tensor runtime session)
