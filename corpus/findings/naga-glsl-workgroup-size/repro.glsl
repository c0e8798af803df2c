#version 450
layout(local_size_x = 32, local_size_y = 1, local_size_z = 1) in;
layout(set = 0, binding = 1, std430) buffer B2 { uint dst_1[]; };

void main() {
  dst_1[gl_GlobalInvocationID.x] = gl_WorkGroupSize.y;
}
