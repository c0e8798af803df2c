#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

layout(set = 0, binding = 2, std430) buffer _12_14
{
    float _m0[];
} _14;

spirv_instruction (extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6019, 6017], id = 4450)
int spvSDot_int_i8vec3_i8vec3(i8vec3 arg0, i8vec3 arg1);

void main()
{
    _14._m0[0u] = float(spvSDot_int_i8vec3_i8vec3(i8vec3(3), i8vec3(7)));
}

