#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { uint m0; } data_1;
uint calls_4 = 0u;
uvec2 first_5() {
  if (calls_4++ == 0u) return uvec2(7u);
  return uvec2(0u);
}
uvec2 state_3 = first_5();

void main() {
  data_1.m0 = state_3.x;
}
