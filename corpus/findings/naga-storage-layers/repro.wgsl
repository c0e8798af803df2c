@group(0) @binding(18) var image_1: texture_storage_2d_array<r32sint, read_write>;

@compute @workgroup_size(1, 1, 1)
fn main() {
  if false {
    let v2 = vec3<u32>(0u);
    if all(v2 < vec3(textureDimensions(image_1), textureNumLayers(image_1))) {
      textureStore(image_1, v2.xy, v2.z, vec4<i32>(0i));
    }
  }
}
