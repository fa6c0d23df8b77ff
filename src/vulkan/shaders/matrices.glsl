// Cooperative matrices, in the shape that the device reports. A subgroup holds each.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require

layout(constant_id = 14) const uint kMatrixRows = 16;
layout(constant_id = 15) const uint kMatrixColumns = 16;
layout(constant_id = 16) const uint kMatrixDepth = 16;
layout(constant_id = 17) const uint kSubgroupThreads = 32;

#define LEFT_MATRIX coopmat<float16_t, gl_ScopeSubgroup, kMatrixRows, kMatrixDepth, gl_MatrixUseA>
#define RIGHT_MATRIX coopmat<float16_t, gl_ScopeSubgroup, kMatrixDepth, kMatrixColumns, gl_MatrixUseB>
#define SUM_MATRIX coopmat<float, gl_ScopeSubgroup, kMatrixRows, kMatrixColumns, gl_MatrixUseAccumulator>

const int kByRows = gl_CooperativeMatrixLayoutRowMajor;
const int kByColumns = gl_CooperativeMatrixLayoutColumnMajor;
// Vectors after each row in shared memory. They spread a column over the banks, and keep rows aligned.
const uint kRowPadding = 2;
