#version 450
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 4) in;
layout(buffer_reference) buffer Words { uint words[]; };
layout(push_constant) uniform Links { Words from; Words to; };
void main() { to.words[gl_GlobalInvocationID.x] = from.words[gl_GlobalInvocationID.x] * 3 + 1; }
