// Swizzles, wide and three-lane vectors, and conversions between vectors of different lanes.
kernel void run(global const uchar *in, global uint *out) {
    size_t id = get_global_id(0);
    uchar4 pixel = vload4(id, in + 1);
    int4 wide = convert_int4(pixel) * (int4)(3, -1, 2, 1) - 40;
    int4 less = isless(convert_float4(pixel), convert_float4(pixel.wzyx));
    wide = select(max(wide, 9), wide.yzwx, less);
    uint8 both = (uint8)(as_uint4(wide), shuffle(as_uint4(wide), as_uint4(convert_int4(pixel))));
    both.even += both.odd << 3;
    uchar16 bytes = as_uchar16(both.lo) + ((global const uchar16 *)in)[id];
    bytes[pixel.x & 15] = any(less) + 2 * all(wide > 0);
    uint3 triple = vload3(id, (global const uint *)in) ^ as_uint4(bytes).xyz;
    vstore3(triple + both.s765, id, out);
    ((global uchar4 *)out)[1024 + id] = convert_uchar4_sat(wide) + bytes.sfedc;
    ((global uint3 *)out)[512 + id] = triple.zxy;
    out[2051 + 4 * id] = 0;
}
