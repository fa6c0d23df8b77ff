# Cross-compiles for Windows or macOS with the Clang and the C libraries that come with Zig.
# SARD_ZIG is its program, and SARD_TARGET is windows or macos.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SARD_ZIG SARD_TARGET)
if(SARD_TARGET STREQUAL windows)
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_SYSTEM_PROCESSOR x86_64)
  # Without the feature, Zig would keep even AVX-512's own functions to 256 bits.
  set(target --target=x86_64-windows-gnu -mcpu=baseline+evex512)
else()
  set(CMAKE_SYSTEM_NAME Darwin)
  set(CMAKE_SYSTEM_PROCESSOR arm64)
  set(target --target=aarch64-macos.13.3)
  set(CMAKE_INSTALL_NAME_TOOL true)  # Nothing is left for it to do, with the next line.
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
endif()
set(CMAKE_C_COMPILER ${SARD_ZIG} cc ${target})
set(CMAKE_CXX_COMPILER ${SARD_ZIG} c++ ${target})
set(CMAKE_RC_COMPILER ${SARD_ZIG})
set(CMAKE_AR ar CACHE STRING "")
set(CMAKE_USER_MAKE_RULES_OVERRIDE ${CMAKE_CURRENT_LIST_DIR}/zig_rules.cmake)
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
set(SARD_CCACHE "" CACHE STRING "")  # Zig has a cache of its own.
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
