#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 2, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 1, std430) writeonly buffer B2 { uint dst_1[]; };

void main() {
  uint v3 = subgroupExclusiveXor(true) ? 1u : 0u;
  dst_1[gl_LocalInvocationIndex] = v3;
}
