# Compiler settings that every target shares.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# -O3 grows the library and the build time, and gains nothing on hand-vectorized kernels.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

string(REGEX MATCH "x86_64|AMD64" SARD_X86 ${CMAKE_SYSTEM_PROCESSOR})
if(WIN32)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    message(FATAL_ERROR "On Windows, GCC does not align the stack for AVX; use Clang")
  endif()
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
elseif(EMSCRIPTEN)
  add_compile_options(-pthread -fwasm-exceptions -msimd128)
  set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
endif()

find_program(SARD_CCACHE ccache)
if(SARD_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With these settings, the precompiled header is cached, and checkouts share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${SARD_CCACHE})
endif()

add_library(sard_warnings INTERFACE)
target_compile_options(sard_warnings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers -Wno-psabi
  $<$<BOOL:${SARD_WARNINGS_AS_ERRORS}>:-Werror>)

# Compiles each folder of a target's sources as one unit, since most of a file's time goes to the
# headers that they share. Private names must therefore differ within a folder.
# CMake's own unity files hold absolute paths, with which no other checkout could use ccache's result.
function(sard_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  set(units "")
  set(groups "")
  foreach(source IN LISTS sources)
    cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${source} is_generated)
    if(is_generated OR NOT IS_ABSOLUTE ${source})
      list(APPEND units ${source})
      continue()
    endif()
    file(RELATIVE_PATH source ${PROJECT_SOURCE_DIR} ${source})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    list(APPEND groups ${group})
    string(APPEND includes_of_${group} "#include \"${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/${target}.units/${group}.cc)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${includes_of_${group}}")
    list(APPEND units ${unit})
  endforeach()
  set_target_properties(${target} PROPERTIES SOURCES "${units}")
  # GCC takes the sources that such a unit includes for headers.
  target_compile_options(${target} PRIVATE "SHELL:-iquote \"${PROJECT_SOURCE_DIR}\""
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()
