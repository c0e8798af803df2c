var<workgroup> tile_1: array<u32, 64>;

@compute @workgroup_size(1, 1, 1)
fn main() {
  tile_1[0] = 1u;
}
