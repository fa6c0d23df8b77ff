# What the toolbox adds to the engine, besides its sources.

target_link_libraries(sard_engine PRIVATE sard::json)

# The page of `sard view` becomes two strings, between which its data goes.
foreach(name page.html style.css layout.js drawing.js details.js main.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  string(MAKE_C_IDENTIFIER ${name} variable)
  file(READ page/${name} ${variable})
endforeach()
set(data ")page\";\nconst std::string_view sard::toolbox::kPageTail = R\"page(")
string(CONFIGURE "${page_html}" page @ONLY)
file(CONFIGURE OUTPUT page.cc @ONLY CONTENT [[
#include "toolbox/view.h"
const std::string_view sard::toolbox::kPageHead = R"page(@page@)page";
]])
target_sources(sard_engine PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/page.cc)
