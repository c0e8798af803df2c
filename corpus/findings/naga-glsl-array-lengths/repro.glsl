#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
struct S2 { uvec4 m0; uint m1; uint m2; uint m3; uint m4; };
layout(set = 0, binding = 2, std140) uniform B3 { S2 m0[3][2]; uint m1; uint m2; uint m3; uint m4; uvec2 m5; } block_1;
layout(set = 0, binding = 0, std430) buffer B5 { uint m0; } data_4;

void main() {
  data_4.m0 = block_1.m0[1][0].m0.z;
}
