struct S3_ {
    m0_: vec4<u32>,
}

struct S4_ {
    m0_: vec2<u32>,
    m1_: S3_,
    m2_: array<vec3<u32>, 1>,
}

struct S5_ {
    m0_: S4_,
    m1_: u32,
    m2_: u32,
}

@group(0) @binding(1) 
var<storage, read_write> dst_1_: array<u32>;
@group(0) @binding(2) 
var<uniform> block_2_: S5_;

@compute @workgroup_size(1, 1, 1) 
fn main() {
    let _e4 = block_2_.m1_;
    dst_1_[0] = _e4;
    return;
}
