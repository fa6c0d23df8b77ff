# What `cmake --install` and the wheel hold. The wheel leaves out the component "development".

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(sard_cli PROPERTIES
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/${bin_to_lib})

install(TARGETS sard EXPORT SardTargets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  RUNTIME COMPONENT runtime ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS sard_cli RUNTIME COMPONENT runtime)
install(TARGETS sard_ort
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/sard-onnxruntime COMPONENT runtime
  RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR}/sard-onnxruntime COMPONENT runtime
  ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/sard-onnxruntime COMPONENT development)
if(TARGET sard_codecs)
  install(TARGETS sard_codecs LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()
install(DIRECTORY include/sard TYPE INCLUDE COMPONENT headers)

# The package files find everything relative to themselves, so an installation can be moved.
set(pkgconfig_folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  ${CMAKE_INSTALL_FULL_INCLUDEDIR})

function(sard_install_pkgconfig name)
  list(JOIN ARGN " " libraries)
  configure_file(cmake/sard.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${pkgconfig_folder}
    COMPONENT development)
endfunction()

sard_install_pkgconfig(sard "-L\${libdir}" -lsard)
if(SARD_STATIC_LIBRARY AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  include(cmake/static_library.cmake)
  sard_static_library(${PROJECT_BINARY_DIR}/src/libsard.a static_needs)
  install(FILES ${PROJECT_BINARY_DIR}/src/libsard.a TYPE LIB COMPONENT development)
  sard_install_pkgconfig(sard-static "\${libdir}/libsard.a" ${static_needs})
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Sard)
configure_package_config_file(cmake/SardConfig.cmake.in SardConfig.cmake
  INSTALL_DESTINATION ${package_folder} PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
# The interface only grows, so any later version will do.
write_basic_package_version_file(SardConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/SardConfig.cmake ${PROJECT_BINARY_DIR}/SardConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT development)
install(EXPORT SardTargets NAMESPACE Sard:: DESTINATION ${package_folder} COMPONENT development)
