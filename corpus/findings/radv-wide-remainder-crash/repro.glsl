#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { uint m0; uint m1; uint64_t m2; } data_1;

void main() {
  uint64_t v3 = data_1.m2 % max(int16_t(uint16_t(data_1.m1)) < int16_t(1) ? 1ul : 0ul, 1ul);
  data_1.m0 = uvec2(uint(v3), uint(v3 >> 32u)).y;
}
