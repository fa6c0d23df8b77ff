#version 450
// The tiled product in float16. Only one tile's products are summed in that type.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

#define VECTOR f16vec4
const bool kHalves = true;
#include "product_tiles.glsl"
