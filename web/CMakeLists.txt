# The engine as two WebAssembly modules, with relaxed SIMD and without, for the package in this folder.

sard_header_library(fast_float fast_float/fast_float.h fastfloat/fast_float v3.8.1 include)
target_link_libraries(sard_engine PRIVATE sard::fast_float)
sard_kernel_library(sard_relaxed_kernels)
target_compile_options(sard_relaxed_kernels PRIVATE -mrelaxed-simd)

# What the package calls is what it declares.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/engine.d.ts)
file(STRINGS src/engine.d.ts functions REGEX "^  _[a-z_]+\\(")
string(REGEX MATCHALL "  _[a-z_]+" functions "${functions}")
list(TRANSFORM functions STRIP)
list(JOIN functions , functions)

set(shared_options -pthread -fwasm-exceptions -Wno-pthreads-mem-growth -sALLOW_MEMORY_GROWTH
  -sMAXIMUM_MEMORY=4GB -sSTACK_SIZE=4MB -sDEFAULT_PTHREAD_STACK_SIZE=2MB)

function(sard_web_module name kernels)
  add_executable(${name} ${PROJECT_BINARY_DIR}/src/version.cc)
  target_link_libraries(${name} PRIVATE sard_engine ${kernels})
  target_link_options(${name} PRIVATE ${shared_options} -O1 --no-entry -sEXPORT_ES6 -sFORCE_FILESYSTEM
    -sDYNAMIC_EXECUTION=0 -sPTHREAD_POOL_SIZE=Module.helpers -sPTHREAD_POOL_DELAY_LOAD
    -sINCOMING_MODULE_JS_API=instantiateWasm,wasmMemory,wasm -sEXPORTED_FUNCTIONS=${functions}
    -sEXPORTED_RUNTIME_METHODS=FS,wasmMemory)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/modules)
endfunction()
sard_web_module(engine sard_kernels)
sard_web_module(relaxed sard_relaxed_kernels)

if(SARD_BUILD_TESTS)
  list(FILTER test_sources INCLUDE REGEX "/src/kernels/")
  add_executable(sard_tests EXCLUDE_FROM_ALL ${test_sources} ${PROJECT_BINARY_DIR}/src/version.cc)
  target_link_libraries(sard_tests PRIVATE sard_engine sard_relaxed_kernels GTest::gtest_main)
  target_compile_options(sard_tests PRIVATE -O1)
  target_link_options(sard_tests PRIVATE ${shared_options} -O1 -sPTHREAD_POOL_SIZE=8 -sEXIT_RUNTIME)
  sard_compile_by_folder(sard_tests)
endif()
