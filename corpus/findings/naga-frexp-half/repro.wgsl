enable f16;
struct S2 { m0: f16, }
@group(0) @binding(0) var<storage, read_write> data_1: S2;

@compute @workgroup_size(1, 1, 1)
fn main() {
  let v3 = 0.0h;
  data_1.m0 = frexp(v3).fract;
}
