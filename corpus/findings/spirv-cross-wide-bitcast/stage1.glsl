#version 450
#if defined(GL_ARB_gpu_shader_int64)
#extension GL_ARB_gpu_shader_int64 : require
#else
#error No extension available for 64-bit integers.
#endif
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(set = 0, binding = 0, std430) buffer _6_8
{
    int64_t _m0;
    int _m1;
} _8;

void main()
{
    int64_t _18 = _8._m0;
    ivec2 _20 = (clamp(0l, 0l, _18));
    _8._m1 = _20.x;
    _8._m1 = _20.y;
}

