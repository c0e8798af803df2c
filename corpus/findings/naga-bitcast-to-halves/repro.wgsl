enable f16;
struct S2 { m0: f16, }
@group(0) @binding(0) var<storage, read_write> data_1: S2;
fn half_of_3(bits: u32) -> f16 { return bitcast<vec2<f16>>(bits).x; }

@compute @workgroup_size(1, 1, 1)
fn main() {
  data_1.m0 = mix(half_of_3(0x8000u), 2.0h, 2.34375h);
}
