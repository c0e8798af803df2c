@group(0) @binding(0) var<storage, read_write> data_1: array<f32>;

@compute @workgroup_size(1, 1, 1)
fn main() {
  let v2 = 2.5f;
  data_1[0] = sign(v2);
}
