// Equal on 64-bit integers, which x86-64's baseline cannot compare in vectors.
#pragma once

#include "kernels/elementwise/elementwise.h"

namespace sard::kernels {

// Its results are bools.
BlockLoop equal_words_loop();

}  // namespace sard::kernels
