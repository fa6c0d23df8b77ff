# Only Zig's own archiver knows its objects, and it adds debug information unless it is told not to.
foreach(language C CXX)
  set(CMAKE_${language}_CREATE_STATIC_LIBRARY "\"${SARD_ZIG}\" ar rcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_FLAGS_INIT "-g0 -fno-sanitize=undefined")
endforeach()
