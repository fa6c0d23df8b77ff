# The Python package. The target sard_python leaves an importable one in <build>/python/sard.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
  ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/sard)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
# Only a wheel for Python 3.12 or later asks for the component that STABLE_ABI needs.
nanobind_add_module(sard_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(sard_python PRIVATE sard sard_tables sard_warnings Python::NumPy)
set_target_properties(sard_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
# A RUNPATH would hide the interpreter's own library path. In a conda environment the system's older
# libstdc++ would then be loaded, and PyTorch would fail to import after Sard.
target_link_options(sard_python PRIVATE LINKER:--disable-new-dtags)

# Links, so that an edit to a Python file needs no build.
file(REMOVE_RECURSE ${package}/compat)
file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sard
  sard/*.py sard/*.pyi sard/py.typed sard/compat/site/PKG-INFO sard/compat/site/*.txt)
foreach(name IN LISTS python_files)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sard/${name} ${package}/${name} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PROJECT_BINARY_DIR}/src ${package}/lib SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${package}/include SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/cli ${package}/bin SYMBOLIC)

# onnxruntime-genai looks for the library in the package that stands for ONNX Runtime's.
set(for_genai compat/site/onnxruntime/capi)
add_dependencies(sard_python sard_ort)
file(CREATE_LINK ${package}/lib/sard-onnxruntime/libonnxruntime.so.1
  ${package}/${for_genai}/libonnxruntime.so.1 SYMBOLIC)

# scikit-build-core adds the Python files.
install(TARGETS sard_python LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS sard_ort LIBRARY DESTINATION ${for_genai} COMPONENT python EXCLUDE_FROM_ALL
  NAMELINK_SKIP)
