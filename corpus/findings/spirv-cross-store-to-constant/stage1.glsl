#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

const uint _15[8] = uint[](14u, 21u, 42u, 77u, 126u, 189u, 266u, 357u);

layout(set = 0, binding = 0, std430) buffer _18_20
{
    uint _m0;
} _20;

void main()
{
    _15[0u] = 0u;
    _20._m0 = _15[2];
}

