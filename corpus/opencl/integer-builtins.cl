// Every integer function at every width and sign.
#define MIX(value) hash = hash * 1000003 + (ulong)(value)
#define ALL(T)                                                                           \
    {                                                                                    \
        T x = a, y = b, z = c;                                                           \
        MIX(min(x, y)); MIX(max(x, z)); MIX(abs(x)); MIX(abs_diff(x, y));                \
        MIX(add_sat(x, y)); MIX(sub_sat(x, y)); MIX(hadd(x, y)); MIX(rhadd(x, y));       \
        MIX(mul_hi(x, y)); MIX(mad_sat(x, y, z)); MIX(rotate(x, y)); MIX(popcount(x));   \
        MIX(clz(y)); MIX(bitselect(x, y, z)); MIX(convert_##T##_sat(b));                 \
        MIX(convert_##T##_sat((ulong)b));                                                \
        *out++ = hash;                                                                   \
    }

kernel void run(global const long *in, global ulong *out) {
    size_t id = get_global_id(0);
    long a = in[id] >> id % 7 * 10, b = in[id + 256] >> id % 64, c = in[id + 512];
    ulong hash = 0;
    out += id * 8;
    ALL(char) ALL(uchar) ALL(short) ALL(ushort) ALL(int) ALL(uint) ALL(long) ALL(ulong)
}
