# The image formats' libraries are many and large, so they live in a module beside the engine,
# which loads it when a model first uses ImageDecoder.

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(SARD_CODECS QUIET IMPORTED_TARGET libjpeg libopenjp2 libpng libtiff-4 libwebp)
endif()
if(NOT SARD_CODECS_FOUND)
  message(WARNING "ImageDecoder is left out. To have it, install pkg-config, libjpeg-dev, "
    "libopenjp2-7-dev, libpng-dev, libtiff-dev and libwebp-dev.")
  return()
endif()

file(GLOB codec_sources CONFIGURE_DEPENDS *.cc)
add_library(sard_codecs MODULE ${codec_sources})
target_include_directories(sard_codecs PRIVATE ..)
target_link_libraries(sard_codecs PRIVATE sard_warnings PkgConfig::SARD_CODECS)
target_link_options(sard_codecs PRIVATE LINKER:--no-undefined)
set_target_properties(sard_codecs PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/..)
add_dependencies(sard sard_codecs)
