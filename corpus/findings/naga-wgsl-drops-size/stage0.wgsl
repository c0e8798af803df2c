@group(0) @binding(1) var<storage, read_write> dst_1: array<u32>;
struct S3 { m0: vec4<u32>, }
struct S4 {
  @size(32) m0: vec2<u32>,
  @size(48) m1: S3,
  m2: array<vec3<u32>, 1>,
}
struct S5 { @size(104) m0: S4, m1: u32, m2: u32, }
@group(0) @binding(2) var<uniform> block_2: S5;

@compute @workgroup_size(1, 1, 1)
fn main() {
  dst_1[0] = block_2.m1;
}
