# The fuzzers use the library as its users do. Their own code is not worth instrumenting.

add_compile_options(-fno-sanitize=all -fno-profile-instr-generate -fno-coverage-mapping)

add_library(sard_fuzzing OBJECT harness.cc loose_results.cc message_tree.cc model_mutator.cc)
target_include_directories(sard_fuzzing PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(sard_fuzzing PUBLIC sard sard_warnings PRIVATE sard::protozero)
sard_compile_by_folder(sard_fuzzing)

add_custom_target(sard_fuzzers)
foreach(name loader operators passes csv cache)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE sard_fuzzing)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name}_fuzzer PROPERTIES CXX_VISIBILITY_PRESET default)
  add_dependencies(sard_fuzzers ${name}_fuzzer)
endforeach()
target_link_libraries(csv_fuzzer PRIVATE sard_tables)
