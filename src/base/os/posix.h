// What the files of POSIX systems share.
#pragma once

#include <ctime>

#include "base/os/os.h"

namespace sard::os {

int64_t nanoseconds_on(clockid_t clock);

// Gives the advice for the whole units within the range.
void advise(void* start, int64_t bytes, int64_t unit, int advice);

}  // namespace sard::os
