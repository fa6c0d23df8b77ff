# Tables in and out of a model, over the public interface: what `sard score` and run_table share.

file(GLOB sources CONFIGURE_DEPENDS *.cc)
# libsard exports only the C interface, so the interfaces get their own copy of these two.
list(FILTER os_sources EXCLUDE REGEX "_test\\.cc$")
add_library(sard_tables STATIC ${sources} ${PROJECT_SOURCE_DIR}/src/base/output_file.cc ${os_sources})
target_include_directories(sard_tables PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(sard_tables PUBLIC sard fmt::fmt Iconv::Iconv PRIVATE sard_warnings sard::system)
if(SARD_TEXT_LIBRARIES)
  target_link_libraries(sard_tables PRIVATE sard::utf8proc)
  target_compile_definitions(sard_tables PRIVATE SARD_HAS_UTF8PROC)
endif()
sard_compile_by_folder(sard_tables)
