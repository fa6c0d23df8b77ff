# libsard.a is one object in which only the C interface is global. So nothing in it can clash with a
# program's own copy of a library, and it is made from the shared library's objects.

# Sets `needs` to what a program must link besides the archive.
function(sard_static_library archive needs)
  set(built_here "")
  set(system_libraries "")
  set(dependencies fmt sodium)
  if(SARD_TEXT_LIBRARIES)
    list(APPEND dependencies re2 utf8proc)
  endif()
  foreach(name IN LISTS dependencies)
    if(TARGET ${name})
      list(APPEND built_here $<TARGET_FILE:${name}>)
    elseif(SARD_${name}_LIBRARY)
      list(APPEND system_libraries ${SARD_${name}_LIBRARY})
    elseif(NOT TARGET sard::${name})  # Those are headers alone.
      get_target_property(library ${name}::${name} LOCATION)
      list(APPEND system_libraries ${library})
    endif()
  endforeach()
  set(${needs} ${system_libraries} -lstdc++ -lm -ldl -pthread -Wl,--build-id PARENT_SCOPE)

  set(objects $<TARGET_OBJECTS:sard> $<TARGET_OBJECTS:sard_engine> $<TARGET_OBJECTS:sard_kernels>)
  list(TRANSFORM objects REPLACE ".+" "$<FILTER:\\0,INCLUDE,\\\\.o$>")  # not precompiled headers
  add_custom_command(OUTPUT ${archive} DEPENDS sard ${objects} ${built_here}
    COMMAND ${CMAKE_LINKER} -r --force-group-allocation -o sard.o ${objects} ${built_here}
    # C++'s unique symbols can become local only by way of being weak.
    COMMAND ${CMAKE_NM} --defined-only --extern-only --format=just-symbols sard.o
      | grep -v ^sard_ > sard.symbols
    COMMAND ${CMAKE_OBJCOPY} --weaken-symbols=sard.symbols sard.o
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=sard_* sard.o
    COMMAND ${CMAKE_AR} rcs ${archive} sard.o
    BYPRODUCTS sard.o sard.symbols COMMAND_EXPAND_LISTS VERBATIM)
  add_custom_target(sard_static ALL DEPENDS ${archive})
endfunction()
