#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
struct S2 { uvec3 m0; };
struct S3 {
  S2 m0;
  uint m1;
  uint m2;
  uint m3;
  uint m4;
  uint m5;
  uint m6;
  uint m7;
  uint m8;
};
layout(set = 0, binding = 4, std140) uniform B4 {
  uint m0;
  uint m1;
  uint m2;
  uint m3;
  uint m4;
  uint m5;
  uint m6;
  uint m7;
  S3 m8[2];
  uint m9;
  uint m10;
  uint m11;
  uint m12;
  uint m13;
  uint m14;
  uint m15;
  uint m16;
  uvec4 m17[1];
} block_1;
layout(set = 0, binding = 0, std430) buffer B6 { uint m0; uint m1; } data_5;
struct S7 { S2 m0[2]; uvec4 m1[1]; };

void main() {
  S7 x8 = S7(S2[2](block_1.m8[0].m0, block_1.m8[1].m0), block_1.m17);
  data_5.m0 = x8.m1[data_5.m1].x;
}
