#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { uint m0; } data_1;
layout(set = 0, binding = 20) uniform utexture2D image_3;
layout(set = 0, binding = 21) uniform sampler sampler_4;

void main() {
  uint v5 = data_1.m0;
  data_1.m0 = v5;
  uvec4 v6 = texelFetchOffset(usampler2D(image_3, sampler_4), ivec2(uvec2(3u, (~v5 & 7u) - 0xfffffffdu)), 0, ivec2(-3));
  data_1.m0 = v6.x;
}
