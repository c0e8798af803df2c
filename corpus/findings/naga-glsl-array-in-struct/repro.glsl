#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
struct S1 { uint m0[2]; uint m1; uint m2; };

void main() {
  uint v2 = S1(uint[2](0u, 0u), 0u, 0u).m2;
}
