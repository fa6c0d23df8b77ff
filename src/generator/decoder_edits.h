// What the generator changes in a decoder.
#pragma once

#include "session/session.h"

namespace sard {

// The logits become those of the last token, in float. Caches become buffers wherever attention
// can read those, and float16 ones if `halves`.
ModelEdits decoder_edits(int64_t head_size, bool halves, bool for_gpu);

}  // namespace sard
