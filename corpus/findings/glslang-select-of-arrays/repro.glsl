#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { uint m0; } data_1;

void main() {
  uvec3 v3[4] = uvec3[4](uvec3(1u), uvec3(1u), uvec3(3u), uvec3(3u));
  data_1.m0 = (false ? v3 : v3)[2].y;
}
