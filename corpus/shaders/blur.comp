#version 450
layout(local_size_x = 4, local_size_y = 4) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba8) writeonly uniform image2D blurred;
void main() {
  ivec2 at = ivec2(gl_GlobalInvocationID.xy);
  vec2 point = (vec2(at) + 1) / vec2(textureSize(source, 0));
  imageStore(blurred, at, textureLod(source, point, 0));
}
