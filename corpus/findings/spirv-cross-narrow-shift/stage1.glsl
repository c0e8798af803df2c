#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require
#extension GL_EXT_shader_16bit_storage : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(set = 0, binding = 0, std430) buffer _4_6
{
    uint _m0;
} _6;

void main()
{
    _6._m0 = uint(uint16_t(_6._m0) >> unpackUint2x16(_6._m0));
}

