struct S2 { m0: vec4<u32>, }
@group(0) @binding(0) var<storage, read_write> data_1: S2;

@compute @workgroup_size(1, 1, 1)
fn main() {
  let v3 = select(vec4<u32>(vec2<u32>(6u, 0xffffffffu), 0xfffffffeu, 0x80000000u), vec4<u32>(3u), vec4<bool>(false));
  data_1.m0 = v3;
}
