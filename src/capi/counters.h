#pragma once

#include "session/session.h"

namespace sard::capi {

// As sard_session_counter.
const char* read_counter(const Session& session, size_t index, int64_t* count);

}  // namespace sard::capi
