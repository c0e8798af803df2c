struct S2 { m0: u32, }
@group(0) @binding(0) var<storage, read_write> data_1: S2;

@compute @workgroup_size(1, 1, 1)
fn main() {
  let v3 = 0xffff0001u;
  data_1.m0 = v3 << 1u;
}
