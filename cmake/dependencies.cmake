# Each dependency is taken from the system, or else fetched at a pinned release. zlib, libsodium and
# iconv must be installed.

include(FetchContent)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # The fetched projects' options yield to our variables.

# Defines sard::<name> for a library of which only the headers are used.
function(sard_header_library name header repository tag include_folder)
  find_path(SARD_${name}_INCLUDE ${header})
  set(folder ${SARD_${name}_INCLUDE})
  if(NOT folder)
    # SOURCE_SUBDIR names no real folder, so that the project's own build is left out.
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git
      GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/${include_folder})
  endif()
  add_library(sard::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(sard::${name} INTERFACE ${folder})
endfunction()

# Finds a CMake package, or builds it as part of Sard.
macro(sard_package name repository tag)
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git
    GIT_TAG ${tag} GIT_SHALLOW ON FIND_PACKAGE_ARGS)
  FetchContent_MakeAvailable(${name})
endmacro()

# Defines sard::<name> for a library whose system package has no CMake files.
function(sard_plain_library name header repository tag)
  find_path(SARD_${name}_INCLUDE ${header})
  find_library(SARD_${name}_LIBRARY ${name})
  add_library(sard::${name} INTERFACE IMPORTED GLOBAL)
  if(SARD_${name}_INCLUDE AND SARD_${name}_LIBRARY)
    target_include_directories(sard::${name} INTERFACE ${SARD_${name}_INCLUDE})
    target_link_libraries(sard::${name} INTERFACE ${SARD_${name}_LIBRARY})
  else()
    FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git
      GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR added-below)
    FetchContent_MakeAvailable(${name})
    add_subdirectory(${${name}_SOURCE_DIR} ${${name}_BINARY_DIR} EXCLUDE_FROM_ALL)
    target_link_libraries(sard::${name} INTERFACE ${name})
  endif()
endfunction()

# Defines sard::minizip. It is a folder of zlib's, without a build of its own. The archive is
# preferred, since the command is its one user and then needs no further library to start.
function(sard_minizip tag)
  find_path(SARD_minizip_INCLUDE minizip/unzip.h)
  find_library(SARD_minizip_LIBRARY NAMES libminizip.a minizip)
  set(folder ${SARD_minizip_INCLUDE})
  set(library ${SARD_minizip_LIBRARY})
  if(NOT folder OR NOT library)
    FetchContent_Declare(minizip GIT_REPOSITORY https://github.com/madler/zlib.git
      GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR added-below)
    FetchContent_MakeAvailable(minizip)
    set(folder ${minizip_SOURCE_DIR}/contrib)
    set(library minizip)
    add_library(minizip STATIC ${folder}/minizip/unzip.c ${folder}/minizip/ioapi.c)
    target_link_libraries(minizip PRIVATE ZLIB::ZLIB)
  endif()
  add_library(sard::minizip INTERFACE IMPORTED GLOBAL)
  target_include_directories(sard::minizip INTERFACE ${folder})
  target_link_libraries(sard::minizip INTERFACE ${library} ZLIB::ZLIB)
endfunction()

find_package(Threads REQUIRED)
# What src/base/os/ calls.
add_library(sard::system INTERFACE IMPORTED GLOBAL)
target_link_libraries(sard::system INTERFACE Threads::Threads ${CMAKE_DL_LIBS}
  "$<$<PLATFORM_ID:Windows>:advapi32;api-ms-win-core-synch-l1-2-0>")

if(NOT EMSCRIPTEN)
  find_package(ZLIB REQUIRED)
  find_package(Iconv REQUIRED)
  set_target_properties(Iconv::Iconv PROPERTIES IMPORTED_NO_SYSTEM ON)  # Its header goes before the system's.
  find_path(SARD_sodium_INCLUDE sodium.h REQUIRED)
  find_library(SARD_sodium_LIBRARY NAMES sodium libsodium REQUIRED)
  sard_minizip(v1.3.1)
  sard_header_library(cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2 include)
  sard_header_library(json nlohmann/json.hpp nlohmann/json v3.11.2 include)
endif()
sard_header_library(highway hwy/highway.h google/highway 1.0.3 .)
sard_header_library(protozero protozero/pbf_reader.hpp mapbox/protozero v1.7.1 include)

if(SARD_HEADER_ONLY_FMT)
  sard_header_library(fmt fmt/format.h fmtlib/fmt 9.1.0 include)
  target_compile_definitions(sard::fmt INTERFACE FMT_HEADER_ONLY)
  add_library(fmt::fmt ALIAS sard::fmt)
else()
  sard_package(fmt fmtlib/fmt 9.1.0)
endif()

if(SARD_TEXT_LIBRARIES)
  set(RE2_BUILD_TESTING OFF)
  sard_plain_library(re2 re2/re2.h google/re2 2022-06-01)
  sard_plain_library(utf8proc utf8proc.h JuliaStrings/utf8proc v2.8.0)
endif()

if(SARD_BUILD_TESTS)
  set(INSTALL_GTEST OFF)
  sard_package(GTest google/googletest release-1.12.1)
endif()
