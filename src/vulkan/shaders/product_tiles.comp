#version 450
// The tiled product in float.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

#define VECTOR vec4
const bool kHalves = false;
#include "product_tiles.glsl"
