# Writes the definition of builtin_registry(). Static libraries drop objects that register
# themselves, so the list names each operator file's rows. A source file under ops/ that has a
# header of the same name is a helper, not an operator file.
function(sard_generate_operator_list output)
  set(declarations "")
  set(functions "")
  foreach(source IN LISTS ARGN)
    cmake_path(REPLACE_EXTENSION source .h OUTPUT_VARIABLE header)
    if(source MATCHES "/src/ops/[^/]+/[^/]+$" AND NOT EXISTS ${header})
      cmake_path(GET source STEM stem)
      string(APPEND declarations
        "namespace ops::${stem}_op { std::span<const OperatorDef> definitions(); }\n")
      string(APPEND functions "      ops::${stem}_op::definitions,\n")
    endif()
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/operator_list.cc.in ${output} @ONLY)
endfunction()
