# The engine. Sources are found by folder, so a new file needs no entry here.

include(${PROJECT_SOURCE_DIR}/cmake/operator_list.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/vulkan.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
# Of base/os/, only this system's files are built.
set(files_of_Linux linux.cc linux_test.cc posix.cc)
set(files_of_Darwin darwin.cc plain.cc posix.cc)
set(files_of_Emscripten emscripten.cc plain.cc posix.cc)
set(files_of_Windows windows.cc windows_files.cc plain.cc)
set(os_sources ${files_of_${CMAKE_SYSTEM_NAME}})
if(NOT os_sources)
  message(FATAL_ERROR "Sard has nothing for ${CMAKE_SYSTEM_NAME} in src/base/os/")
endif()
list(TRANSFORM os_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/base/os/)
list(FILTER sources EXCLUDE REGEX "/src/(base/os|ort|tables)/[^/]+$")
list(APPEND sources ${os_sources})
set(test_sources ${sources})
list(FILTER test_sources INCLUDE REGEX "_test\\.cc$")
list(FILTER sources EXCLUDE REGEX "_test\\.cc$|/src/codecs/[^/]+$")
set(kernel_sources ${sources})
list(FILTER kernel_sources INCLUDE REGEX "/src/kernels/")
if(EMSCRIPTEN)
  # The engine is compiled once for both modules, and what the CPU has differs between them.
  list(APPEND kernel_sources ${CMAKE_CURRENT_SOURCE_DIR}/base/cpu.cc)
  list(FILTER sources EXCLUDE REGEX "/src/(cache/digest.cc|(generator|toolbox)/[^/]+|capi/(tools|generators).cc)$")
endif()
list(REMOVE_ITEM sources ${kernel_sources})
if(NOT SARD_TEXT_LIBRARIES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} text_includes REGEX "^#include <(re2/|utf8proc)")
    if(text_includes)
      list(REMOVE_ITEM sources ${source})
    endif()
  endforeach()
endif()
sard_choose_vulkan_sources(sources test_sources)
sard_generate_operator_list(${CMAKE_CURRENT_BINARY_DIR}/operator_list.cc ${sources})

add_library(sard_internal INTERFACE)
target_include_directories(sard_internal INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sard_internal INTERFACE sard_warnings fmt::fmt sard::system)
target_compile_definitions(sard_internal INTERFACE SARD_BUILDING_LIBRARY)
target_compile_options(sard_internal INTERFACE -fno-math-errno -ffunction-sections -fdata-sections)

set(standard_headers <algorithm> <array> <atomic> <cmath> <complex> <cstring> <deque> <filesystem>
  <map> <memory> <numeric> <optional> <span> <string> <unordered_map> <variant> <vector>
  <fmt/format.h>)

function(sard_kernel_library name)
  add_library(${name} OBJECT ${kernel_sources})
  target_link_libraries(${name} PUBLIC sard_internal PRIVATE sard::highway)
  # Only the targets that kernels/simd/simd.h dispatches to are compiled, and without the
  # cryptographic instructions that Highway would otherwise assume. Its emulated vectors are left
  # out, since their minimum and maximum lose infinities.
  target_compile_definitions(${name} PRIVATE HWY_DISABLE_PCLMUL_AES
    "HWY_DISABLED_TARGETS=(~(HWY_SCALAR|HWY_EMU128|HWY_SSE4|HWY_AVX2|HWY_AVX3|HWY_NEON|HWY_WASM))"
    $<IF:$<BOOL:${SARD_X86}>,HWY_BROKEN_EMU128,HWY_COMPILE_ONLY_STATIC>)
  # GCC otherwise reorders the tiles' multiply-adds, and then runs out of registers.
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter;-fno-schedule-insns>")
  # Clang's `flatten` goes one call deep, and a call or a memmove keeps a tile out of the registers.
  target_compile_options(${name} PRIVATE
    "$<$<AND:$<CXX_COMPILER_ID:Clang,AppleClang>,$<NOT:$<BOOL:${SARD_SANITIZE}>>>:SHELL:-mllvm -disable-loop-idiom-memcpy -mllvm -inline-threshold=700>")
  target_precompile_headers(${name} PRIVATE ${standard_headers})
endfunction()
sard_kernel_library(sard_kernels)

add_library(sard_engine OBJECT ${sources} ${CMAKE_CURRENT_BINARY_DIR}/operator_list.cc)
target_link_libraries(sard_engine PUBLIC sard_internal PRIVATE sard::protozero sard::vulkan)
set(ort_library $<IF:$<PLATFORM_ID:Windows>,onnxruntime.dll,$<IF:$<PLATFORM_ID:Darwin>,libonnxruntime.1.dylib,libonnxruntime.so.1>>)
target_compile_definitions(sard_engine PRIVATE SARD_ORT_LIBRARY="${ort_library}")
if(SARD_TEXT_LIBRARIES)
  target_link_libraries(sard_engine PRIVATE sard::re2 sard::utf8proc)
endif()
sard_compile_by_folder(sard_engine)
target_precompile_headers(sard_engine PRIVATE ${standard_headers})
# At -O2, GCC vectorizes only loops that need no remainder.
target_compile_options(sard_engine PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# GCC otherwise clears each Shape with `rep stos`, which is slow to start.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(sard_engine PRIVATE
    -mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign)
endif()
if(SARD_VERIFY_PASSES OR CMAKE_BUILD_TYPE STREQUAL Debug)
  target_compile_definitions(sard_engine PRIVATE SARD_VERIFY_PASSES)
endif()
configure_file(capi/version.cc.in version.cc @ONLY)

if(EMSCRIPTEN)
  add_subdirectory(${PROJECT_SOURCE_DIR}/web web)
  return()
endif()

target_include_directories(sard_engine PRIVATE ${SARD_sodium_INCLUDE})
target_link_libraries(sard_engine PRIVATE ${SARD_sodium_LIBRARY})
# The cache tells builds apart by it.
target_link_options(sard_engine INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--build-id>)
add_subdirectory(toolbox)

add_library(sard SHARED ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
target_link_libraries(sard PRIVATE sard_engine sard_kernels)
target_include_directories(sard PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(sard INTERFACE $<BUILD_INTERFACE:cxx_std_20>)
# The interface only grows, so this number stays as it is.
set_target_properties(sard PROPERTIES SOVERSION 1)
add_library(Sard::sard ALIAS sard)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # It is never unloaded, since its threads may still be running.
  target_link_options(sard PRIVATE LINKER:--gc-sections LINKER:--no-undefined LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/capi/exports.map)
endif()

add_subdirectory(tables)
add_subdirectory(ort)

if(SARD_IMAGE_MODULE)
  add_subdirectory(codecs)
endif()

if(SARD_BUILD_TESTS)
  add_executable(sard_tests ${test_sources} ${CMAKE_CURRENT_BINARY_DIR}/version.cc)
  target_link_libraries(sard_tests PRIVATE sard_engine sard_kernels GTest::gtest_main)
  target_precompile_headers(sard_tests PRIVATE ${standard_headers} <random> <gtest/gtest.h>)
  sard_compile_by_folder(sard_tests)
  # Optimizing GoogleTest's macros takes longer than the tests do.
  target_compile_options(sard_tests PRIVATE -O1)
  add_test(NAME engine COMMAND sard_tests)
endif()
