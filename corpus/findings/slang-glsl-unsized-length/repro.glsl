#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 1, std430) buffer B2 { uint8_t left_1[]; };
layout(set = 0, binding = 0, std430) buffer B4 { uint m0; } data_3;

void main() {
  data_3.m0 = uint(left_1.length() - 16);
}
