// Rounding, conversions and geometry on quarters, where every result is exact.
kernel void run(global const uchar *in, global int *out) {
    size_t id = get_global_id(0);
    float4 v = (convert_float4(vload4(id, in)) - 128.0f) * 0.25f;
    float3 normal = cross(v.xyz, v.wxy);
    float all[] = {floor(v.x), ceil(v.x), trunc(v.y), round(v.y), rint(v.z), fdim(v.x, v.w),
                   copysign(v.x, v.y + 0.125f), clamp(v.w, -3.5f, 7.0f), mad(v.x, v.y, v.z), step(v.x, v.y),
                   dot(v, v.wzyx), fabs(normal.x) - fmin(normal.y, normal.z)};
    out += id * 16;
    for (int i = 0; i < 12; i++) *out++ = all[i] * 16.0f;
    *out++ = convert_uchar_sat(v.x * 16.0f);
    *out++ = convert_int_sat(v.y * 0x1p27f);
    *out++ = convert_int_rtn(v.z);
    *out++ = v.w > 0.0f ? (uint)v.w : (int)((double)v.w * 4.0);
}
