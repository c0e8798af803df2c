#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(set = 0, binding = 7, std140) uniform _6_8
{
    layout(row_major, offset = 16) mat2 _m0;
} _8;

layout(set = 0, binding = 0, std430) buffer _15_17
{
    vec2 _m0;
} _17;

void main()
{
    _17._m0 = _8._m0 * vec2(-0.3591415882110595703125, -1.7705094814300537109375);
}

