# Builds under sanitizers, for `./dev test sanitize` and `./dev fuzz`. They need Clang.

set(SARD_SANITIZE "" CACHE STRING "Sanitizers: address (with UBSan and the fuzzers), or thread")
if(NOT SARD_SANITIZE)
  return()
elseif(NOT SARD_SANITIZE MATCHES "^(address|thread)$")
  message(FATAL_ERROR "SARD_SANITIZE is '${SARD_SANITIZE}', but must be address or thread")
endif()

set(CMAKE_C_FLAGS_RELEASE -O1)
set(CMAKE_CXX_FLAGS_RELEASE -O1)
add_compile_options(-fsanitize=${SARD_SANITIZE} -fno-omit-frame-pointer -gline-tables-only)
add_link_options(-fsanitize=${SARD_SANITIZE})
# Clang would refuse a precompiled header from ccache once a system header has been touched.
add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
# One instruction set builds much faster than four: the best that this machine has.
add_compile_options(-march=native -ffp-contract=off -DHWY_COMPILE_ONLY_STATIC)

if(SARD_SANITIZE STREQUAL address)
  add_compile_options(-fsanitize-address-outline-instrumentation)
  # Null pointers and wrong classes are left to AddressSanitizer, and copying no bytes from a null
  # pointer is allowed.
  set(further_checks -fsanitize=undefined,fuzzer-no-link
    -fno-sanitize=vptr,function,null,object-size,alignment,nonnull-attribute
    -fno-sanitize-coverage=trace-cmp,stack-depth)
  # With these, one file of inlined vector code takes minutes to compile.
  set(outside_kernels "$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,sard_kernels>>")
  add_compile_options("$<${outside_kernels}:${further_checks}>")
  add_link_options(-fsanitize=undefined,fuzzer-no-link)
  # For the fuzzers' report of the lines that they reached.
  add_compile_options(-fprofile-instr-generate -fcoverage-mapping)
  add_link_options(-fprofile-instr-generate)
endif()

# Clang links the sanitizers' runtime into programs only. This must follow a library's own flags.
string(APPEND CMAKE_CXX_CREATE_SHARED_LIBRARY " -Wl,-z,undefs")
string(APPEND CMAKE_CXX_CREATE_SHARED_MODULE " -Wl,-z,undefs")
# Highway turns its assertions on under a sanitizer, and those need its library.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lhwy")
