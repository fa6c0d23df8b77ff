# The Vulkan back end's part of the build.

# Fits the lists of sources and tests to the choice, and defines what the engine needs for it.
function(sard_choose_vulkan_sources sources_name tests_name)
  add_library(sard::vulkan INTERFACE IMPORTED)
endfunction()
