#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
struct S2 { uvec3 m0; };
struct S3 { uint m0; uvec3 m1; };
struct S4 {
  uint m0;
  uint m1;
  uint m2;
  uint m3;
  S2 m4;
  uint m5;
  uint m6;
  uint m7;
  uint m8;
  uint m9;
  uint m10;
  uint m11;
  uint m12;
  S3 m13;
  uvec2 m14;
};
struct S5 { uint m0; uint m1; uint m2; uint m3; };
struct S6 { uvec2 m0; };
struct S7 { S5 m0[3]; S6 m1; uint m2; uint m3; uint m4; uint m5; uvec3 m6; };
layout(set = 0, binding = 2, std140) uniform B8 { S4 m0; S7 m1; } block_1;
layout(set = 0, binding = 0, std430) buffer B10 { uint m0; } data_9;
struct S11 { uint m0[3]; S6 m1; uvec3 m2; };

void main() {
  S11 v12 = S11(uint[3](block_1.m1.m0[0].m0, block_1.m1.m0[1].m0, block_1.m1.m0[2].m0), block_1.m1.m1, block_1.m1.m6);
  data_9.m0 = v12.m0[2];
}
