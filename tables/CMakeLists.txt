# Tables in and out of a model, over the public interface: what `sard score` and run_table share.

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(sard_tables STATIC ${sources})
target_include_directories(sard_tables PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sard_tables PUBLIC sard fmt::fmt PRIVATE sard_warnings)
if(SARD_TEXT_LIBRARIES)
  target_link_libraries(sard_tables PRIVATE sard::utf8proc)
  target_compile_definitions(sard_tables PRIVATE SARD_HAS_UTF8PROC)
endif()
sard_compile_by_folder(sard_tables)
