# The `sard` command. A subcommand is one file that registers itself: see command.h.

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(sard_cli ${sources})
target_link_libraries(sard_cli PRIVATE sard sard_tables sard_warnings fmt::fmt sard::cli11 sard::json
  sard::minizip)
sard_compile_by_folder(sard_cli)
# The work is all in the library, and these headers take long to optimize.
target_compile_options(sard_cli PRIVATE -O1)
set_target_properties(sard_cli PROPERTIES OUTPUT_NAME sard)
if(WIN32)
  target_link_options(sard_cli PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/sard.manifest)
endif()
