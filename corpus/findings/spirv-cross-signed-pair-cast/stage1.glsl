#version 450
#if defined(GL_ARB_gpu_shader_int64)
#extension GL_ARB_gpu_shader_int64 : require
#else
#error No extension available for 64-bit integers.
#endif
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_shader_atomic_int64 : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(buffer_reference) buffer _14;

layout(buffer_reference, buffer_reference_align = 8, std430) buffer _14
{
    int _m0;
    int64_t _m1;
};

layout(push_constant, std430) uniform _8_10
{
    int _m0;
    int _m1;
    int _m2;
    int _m3;
    int64_t _m4;
} _10;

void main()
{
    ivec2 _26 = ivec2(1, 0);
    _26.y = 1;
    int64_t _25 = (_26);
    int64_t _36 = atomicAdd(_14(uint64_t((_10._m4 + 4l) + 4l))._m1, -_25);
}

