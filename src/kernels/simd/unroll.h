#pragma once

// Unrolls a loop of constant length fully, so that arrays of vectors stay in registers.
#define SARD_UNROLL _Pragma("GCC unroll 64")
