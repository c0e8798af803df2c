#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
struct S2 { mat3x2 m0[2]; };
layout(set = 0, binding = 3, std430) buffer B3 { S2 products_1[]; };

void main() {
  mat3x2 c4 = mat3x2(vec2(0.0), vec2(0.0), vec2(0.0));
  for (uint k5 = 0u; k5 < 2u; ++k5) {
    c4 *= mat3x3(vec3(0.0), vec3(0.0), vec3(0.0));
  }
  products_1[0].m0[0] = c4;
}
