#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 0, std430) buffer B2 { vec4 m0; } data_1;
layout(set = 0, binding = 16) uniform texture2D image_3;
layout(set = 0, binding = 17) uniform sampler sampler_4;

void main() {
  vec4 v5 = textureLodOffset(sampler2D(image_3, sampler_4), vec2(1.019014596939087, -0.5002262592315674), 0.8913731575012207, ivec2(2));
  data_1.m0 = v5;
}
