// What is only for Linux, on the other systems: containers, and hints about pages.
#include "base/os/os.h"

namespace sard::os {

const ContainerLimits& container_limits() {
  static const ContainerLimits none;
  return none;
}

bool has_huge_pages() { return false; }
void prefer_huge_pages(void* /*start*/, int64_t /*bytes*/) {}
void avoid_huge_pages(void* /*start*/, int64_t /*bytes*/) {}
void collapse_into_huge_pages(void* /*start*/, int64_t /*bytes*/) {}
void fault_in_pages(void* /*start*/, int64_t /*bytes*/) {}
void expect_sparse_reads(const void* /*start*/, int64_t /*bytes*/) {}

}  // namespace sard::os
