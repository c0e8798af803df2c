#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { uint m0; } data_1;

void main() {
  uint v3 = data_1.m0;
  uint v4 = ~v3;
  bool v5 = 5u != v3;
  uint r9;
  if (v5) {
    uint c6 = 1u;
    for (int k7 = 0; k7 < 0; k7++) {
      uint r8;
      if (v5) {
        r8 = 1u;
      } else {
        r8 = c6;
      }
      c6 = r8;
    }
    data_1.m0 = c6;
    r9 = 0u;
  } else {
    r9 = v4;
  }
  data_1.m0 = r9;
}
