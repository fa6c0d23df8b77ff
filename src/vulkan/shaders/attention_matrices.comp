#version 450
// Attention whose products are in float16, on cooperative matrices.
#extension GL_GOOGLE_include_directive : require
#include "matrices.glsl"
#include "common.glsl"
#define MATRICES
#include "attention.glsl"
