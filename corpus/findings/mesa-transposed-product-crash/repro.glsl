#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
struct S2 { vec2 m0; uint m1; uint m2; };
struct S3 { S2 m0[3]; };
layout(set = 0, binding = 6, std430) buffer B4 { S3 products_1[]; };

void main() {
  mat3x2 v5 = transpose(mat2x2(vec2(0.0), vec2(0.0))) * transpose(mat2x3(vec3(0.0), vec3(0.0)));
  products_1[0].m0[0].m0 = v5[0];
  products_1[0].m0[1].m0 = v5[1];
  products_1[0].m0[2].m0 = v5[2];
}
