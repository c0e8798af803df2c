struct S2_std430_0
{
    @align(4) m0_0 : u32,
};

@binding(0) @group(0) var<storage, read_write> data_1_0 : array<S2_std430_0>;

@compute
@workgroup_size(1, 1, 1)
fn main()
{
    data_1_0[i32(0)].m0_0 = - data_1_0[i32(0)].m0_0;
    return;
}

