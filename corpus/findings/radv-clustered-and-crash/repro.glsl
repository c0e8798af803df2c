#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_clustered : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) readonly buffer B2 { uint src_1[]; };
layout(set = 0, binding = 1, std430) writeonly buffer B4 { uint dst_3[]; };

void main() {
  uint v5 = gl_LocalInvocationIndex + 1u;
  int8_t v6 = int8_t(int(src_1[v5 * 3u]));
  uint v7 = subgroupClusteredAnd((uint8_t(v6) < uint8_t(v6 - int8_t(1))), 4u) ? 5u : 1u;
  dst_3[v5 * 25u] = v7;
}
