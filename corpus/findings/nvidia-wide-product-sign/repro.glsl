#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { uint m0; } data_1;

void main() {
  data_1.m0 = uint(uint64_t(2147483648l * (int64_t(int(data_1.m0)) + 1l)) >> 1ul);
}
