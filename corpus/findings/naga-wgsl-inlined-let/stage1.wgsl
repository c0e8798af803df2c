struct S2_ {
    m0_: u32,
}

@group(0) @binding(0) 
var<storage, read_write> data_1_: S2_;

@compute @workgroup_size(1, 1, 1) 
fn main() {
    data_1_.m0_ = (4294901761u << 1u);
    return;
}
