#version 450
layout(local_size_x = 8) in;
layout(constant_id = 1) const uint REPEATS = 2;
layout(push_constant) uniform Sizes { uint rows; uint width; uint stride; float gain; } sizes;
layout(binding = 0) readonly buffer Samples { float samples[]; };
layout(binding = 1) writeonly buffer Totals { float totals[]; };
void main() {
  uint row = gl_GlobalInvocationID.x;
  if (row >= sizes.rows) return;
  float total = 0;
  for (uint i = 0; i < sizes.width * REPEATS; i++) total += samples[row * sizes.stride + i];
  totals[row] = total * sizes.gain;
}
