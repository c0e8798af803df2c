@group(0) @binding(1) var<storage, read_write> dst_1: array<u32>;
struct S3 { m0: u32, }
@group(0) @binding(0) var<storage, read_write> data_2: S3;
@id(0) override tuning_4: u32 = 0x7bb0fdaeu;

@compute @workgroup_size(1, 1, 1)
fn main() {
  var x5: u32;
  if 1u <= tuning_4 {
    x5 = 0u;
  }
  let v6 = vec4<u32>(1u) & vec4<u32>(1u);
  dst_1[0] = v6.y;
  dst_1[data_2.m0] = v6.w;
  dst_1[0] = x5;
}
