# The examples are built with the tests, which run them.

function(sard_example name source)
  add_executable(${name} ${source} ${ARGN})
  target_link_libraries(${name} PRIVATE sard sard_warnings m)
endfunction()

# A plug-in does not link to Sard.
function(sard_plugin name source)
  add_library(${name} MODULE ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE sard_warnings m)
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX .so)
endfunction()

sard_example(run_model_c c/run_model.c)
sard_example(run_model_cpp cpp/run_model.cc)
sard_example(custom_ops_c custom_ops/run.c custom_ops/ops.c)
sard_example(custom_ops_cpp custom_ops/run.cc)
sard_plugin(custom_ops custom_ops/ops.c)
sard_plugin(wordpiece tokenizer/wordpiece.c)
