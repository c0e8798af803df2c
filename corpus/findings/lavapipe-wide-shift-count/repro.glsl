#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { u64vec4 m0; uint64_t m1; u64vec4 m2; } data_1;

void main() {
  u64vec4 v3 = data_1.m0;
  u64vec4 v4 = u64vec4(0x2000000020ul, 1ul, 1ul, data_1.m1);
  data_1.m2 = (v3 << (-v4 & u64vec4(63ul))) | (v3 >> (v4 & u64vec4(63ul)));
}
