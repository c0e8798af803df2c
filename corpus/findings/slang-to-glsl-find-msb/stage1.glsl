#version 450
layout(row_major) uniform;
layout(row_major) buffer;

#line 1 0
struct S2_0
{
    uint m0_0;
};


#line 2
layout(std430, binding = 0) buffer StructuredBuffer_S2_t_0 {
    S2_0 _data[];
} data_1_0;
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;
void main()
{

#line 6
    data_1_0._data[uint(0)].m0_0 = findMSB(findMSB(0U));
    return;
}

