#version 450
#if defined(GL_ARB_gpu_shader_int64)
#extension GL_ARB_gpu_shader_int64 : require
#else
#error No extension available for 64-bit integers.
#endif
#extension GL_EXT_buffer_reference2 : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(buffer_reference) buffer _13;

layout(buffer_reference, buffer_reference_align = 4, std430) buffer _13
{
    uint _m0;
    uvec4 _m1;
};

layout(set = 0, binding = 2, std430) buffer _7_9
{
    uint64_t _m0[1];
} _9;

void main()
{
    _13(_9._m0[0u]) = _13(0u, uvec4(0u));
}

