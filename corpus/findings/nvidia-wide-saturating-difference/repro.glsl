#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { uint m0; uint m1; uint64_t m2; uint64_t m3; } data_1;

void main() {
  data_1.m0 = uint(3ul % data_1.m2);
  uint64_t v3 = data_1.m3;
  uint v4 = uint((0xffff00000000002bul < v3 ? 0ul : 0xffff00000000002bul - v3) >> 32ul);
  data_1.m1 = v4;
}
