// A 64-bit multiplicative hash over bytes, then rounds of rotations.
kernel void run(global const uchar *in, global ulong *out, uint n) {
    size_t id = get_global_id(0);
    global const uchar *p = in + id * 37, *end = p + 3 + id % 29;
    ulong state = 0xcbf29ce484222325ul ^ n;
    while (p != end) state = (state ^ *p++) * 0x100000001b3ul;
    uint a = state, b = state >> 32;
    for (int round = 0; round < 6; round++) {
        a = rotate(a + b, (uint)round * 7);
        b = (b << 13 | b >> 19) ^ a;
    }
    out[id] = upsample(__builtin_bswap32(a), b) + (end - in) + state % 1000003;
}
