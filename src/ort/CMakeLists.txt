# libonnxruntime.so: ONNX Runtime's C interface over sard.h. It has a folder of its own, so that
# it never shadows the real one.

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(sard_ort SHARED ${sources})
target_link_libraries(sard_ort PRIVATE sard_tables sard_warnings Threads::Threads)
sard_compile_by_folder(sard_ort)
set(folder ${PROJECT_BINARY_DIR}/src/sard-onnxruntime)
set_target_properties(sard_ort PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder} INSTALL_RPATH @loader_path/..)
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

# Programs ask for the symbol version of the release that they were linked against. An empty node
# of that name satisfies the loader, which then takes the symbols that have no version.
set(versions "SARD { local: _Z*; };\n")
foreach(minor RANGE 1 32)
  foreach(patch RANGE 0 5)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT versions.map CONTENT "${versions}")
# sard_ort_claim_name relies on the path, which only an RPATH puts before LD_LIBRARY_PATH.
target_link_options(sard_ort PRIVATE LINKER:--gc-sections LINKER:--no-undefined
  LINKER:--disable-new-dtags LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map)
set(paths "$ORIGIN;$ORIGIN/..;$ORIGIN/../../../../lib")  # The last is for the copy in sard.compat.
set_target_properties(sard_ort PROPERTIES BUILD_RPATH $ORIGIN INSTALL_RPATH "${paths}")
