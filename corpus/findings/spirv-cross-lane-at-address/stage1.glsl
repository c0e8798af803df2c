#version 450
#if defined(GL_ARB_gpu_shader_int64)
#extension GL_ARB_gpu_shader_int64 : require
#else
#error No extension available for 64-bit integers.
#endif
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_buffer_reference2 : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(buffer_reference) buffer _21;

struct _19
{
    uint _m0;
    u8vec3 _m1;
    uvec3 _m2;
    uvec3 _m3[3];
    uint64_t _m4[1];
};

layout(buffer_reference, buffer_reference_align = 8, std430) buffer _21
{
    _19 _m0[];
};

layout(set = 0, binding = 2, std430) buffer _7_9
{
    uint64_t _m0[4];
} _9;

void main()
{
    _21 _29 = _21(_9._m0[3u]);
    _29._m0[0u]._m1.x.value = uint8_t(3);
}

