# The Vulkan back end: its shaders as embedded SPIR-V, and the list of its kernels. Nothing is linked,
# since volk loads Vulkan at run time.

set(SARD_VULKAN AUTO CACHE STRING
  "Build the Vulkan back end: ON, OFF, or AUTO for wherever its headers and glslang are installed")

# Sets `result` to whether the back end is built.
function(sard_find_vulkan result)
  set(${result} OFF PARENT_SCOPE)
  if(NOT SARD_VULKAN OR (SARD_VULKAN STREQUAL AUTO AND CMAKE_CROSSCOMPILING))
    return()
  endif()
  find_path(SARD_VULKAN_INCLUDE vulkan/vulkan.h HINTS $ENV{VULKAN_SDK}/include)
  find_path(SARD_VOLK_INCLUDE volk.c HINTS $ENV{VULKAN_SDK}/include PATH_SUFFIXES volk)
  find_program(SARD_GLSLANG glslangValidator HINTS $ENV{VULKAN_SDK}/bin)
  set(lack "needs the Vulkan headers, volk and glslang (libvulkan-dev libvulkan-volk-dev glslang-tools)")
  if(SARD_VULKAN_INCLUDE AND SARD_VOLK_INCLUDE AND SARD_GLSLANG)
    set(${result} ON PARENT_SCOPE)
  elseif(SARD_VULKAN STREQUAL AUTO)
    message(NOTICE "Sard is built without GPU support, which ${lack}")
  else()
    message(FATAL_ERROR "SARD_VULKAN ${lack}")
  endif()
endfunction()

# Sets `result` to whether the headers and glslang are new enough for cooperative matrices.
function(sard_find_cooperative_matrices result)
  file(STRINGS ${SARD_VULKAN_INCLUDE}/vulkan/vulkan_core.h declared REGEX "define VK_KHR_cooperative_matrix ")
  execute_process(RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET
    COMMAND ${SARD_GLSLANG} --target-env vulkan1.1 -o ${CMAKE_CURRENT_BINARY_DIR}/trial.spv
      ${CMAKE_CURRENT_SOURCE_DIR}/vulkan/shaders/product_matrices.comp)
  set(${result} ON PARENT_SCOPE)
  if(failed OR NOT declared)
    message(NOTICE "Sard is built without cooperative matrices, which need glslang 13 and Vulkan's headers of 1.3.255")
    set(${result} OFF PARENT_SCOPE)
  endif()
endfunction()

# Appends to the list named `list_name` a source that defines all_kernels() and shader_code().
function(sard_generate_vulkan_lists list_name)
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/vulkan)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/vulkan_lists)
  file(GLOB kernels CONFIGURE_DEPENDS ${folder}/kernels/*.cc)
  foreach(kernel IN LISTS kernels)
    cmake_path(GET kernel STEM stem)
    string(APPEND declarations "namespace ${stem}_kernel { std::vector<KernelDef> definitions(); }\n")
    string(APPEND functions "      ${stem}_kernel::definitions,\n")
  endforeach()

  file(GLOB shaders CONFIGURE_DEPENDS ${folder}/shaders/*.comp)
  sard_find_cooperative_matrices(has_matrices)
  if(has_matrices)
    target_compile_definitions(sard::vulkan INTERFACE SARD_COOPERATIVE_MATRICES)
  else()
    list(FILTER shaders EXCLUDE REGEX "_matrices\\.comp$")
  endif()
  file(GLOB shared CONFIGURE_DEPENDS ${folder}/shaders/*.glsl ${folder}/shaders/*.h)
  foreach(shader IN LISTS shaders)
    cmake_path(GET shader STEM stem)
    add_custom_command(OUTPUT ${generated}/${stem}.inc DEPENDS ${shader} ${shared}
      COMMAND ${SARD_GLSLANG} --quiet --target-env vulkan1.1 -g0 -x -o ${generated}/${stem}.inc ${shader})
    list(APPEND words ${generated}/${stem}.inc)
    string(APPEND arrays "constexpr uint32_t ${stem}[] = {\n#include \"${stem}.inc\"\n};\n")
    string(APPEND lookups "  if (name == \"${stem}\") return spirv::${stem};\n")
  endforeach()

  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/vulkan_lists.cc.in ${generated}/lists.cc @ONLY)
  set(${list_name} ${${list_name}} ${generated}/lists.cc ${words} PARENT_SCOPE)
endfunction()

# Fits the lists of sources and tests to the choice, and defines what the engine needs for it.
function(sard_choose_vulkan_sources sources_name tests_name)
  add_library(sard::vulkan INTERFACE IMPORTED)
  sard_find_vulkan(found)
  if(found)
    list(FILTER ${sources_name} EXCLUDE REGEX "/src/vulkan/absent\\.cc$")
    sard_generate_vulkan_lists(${sources_name})
    target_include_directories(sard::vulkan INTERFACE ${SARD_VULKAN_INCLUDE} ${SARD_VOLK_INCLUDE})
  else()
    list(FILTER ${sources_name} EXCLUDE REGEX "/src/vulkan/[^/]+/[^/]+$")
    list(FILTER ${tests_name} EXCLUDE REGEX "/src/vulkan/[^/]+/[^/]+$")
  endif()
  set(${sources_name} ${${sources_name}} PARENT_SCOPE)
  set(${tests_name} ${${tests_name}} PARENT_SCOPE)
endfunction()
