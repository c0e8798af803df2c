#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_EXT_shader_8bit_storage : require
#if defined(GL_EXT_control_flow_attributes)
#extension GL_EXT_control_flow_attributes : require
#define SPIRV_CROSS_FLATTEN [[flatten]]
#define SPIRV_CROSS_BRANCH [[dont_flatten]]
#define SPIRV_CROSS_UNROLL [[unroll]]
#define SPIRV_CROSS_LOOP [[dont_unroll]]
#else
#define SPIRV_CROSS_FLATTEN
#define SPIRV_CROSS_BRANCH
#define SPIRV_CROSS_UNROLL
#define SPIRV_CROSS_LOOP
#endif
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

struct _12
{
    uint8_t _m0;
    uint8_t _m1;
};

layout(set = 0, binding = 2, std430) buffer _7_9
{
    uint8_t _m0[];
} _9;

void main()
{
    while (false)
    {
        SPIRV_CROSS_FLATTEN
        if (false)
        {
            SPIRV_CROSS_LOOP
            while (false)
            {
            }
        }
        else
        {
            _12 _22;
            imulExtended(uint8_t(0), uint8_t(0), _22._m1, _22._m0);
            _9._m0[0u] = _22._m1;
        }
    }
}

