#version 450
// Attention in float.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "attention.glsl"
