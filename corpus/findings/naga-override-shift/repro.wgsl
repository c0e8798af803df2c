struct S2 { m0: i32, }
@group(0) @binding(0) var<storage, read_write> data_1: S2;
@id(0) override tuning_3: i32 = 8388609i;

@compute @workgroup_size(1, 1, 1)
fn main() {
  let v4 = 1i;
  data_1.m0 = v4 << 31u;
  data_1.m0 = tuning_3;
}
