@binding(1) @group(0) var<storage, read_write> dst_1_0 : array<u32>;

struct S3_std430_0
{
    @align(4) m0_0 : u32,
    @align(4) m1_0 : u32,
    @align(4) m2_0 : u32,
    @align(4) m3_0 : u32,
};

var<uniform> push_2_0 : S3_std430_0;
@compute
@workgroup_size(1, 1, 1)
fn main()
{
    dst_1_0[i32(0)] = push_2_0.m1_0;
    return;
}

