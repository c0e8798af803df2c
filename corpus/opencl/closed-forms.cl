// Loops that the optimiser turns into products of 33 and 65 bits, and signed division.
kernel void run(global const uint *in, global ulong *out) {
    size_t id = get_global_id(0);
    uint count = in[id] % 40, squares = 0;
    ulong cubes = 0;
    for (uint i = 0; i < count; i++) squares += i * i;
    for (ulong i = 0; i < count; i++) cubes += i * i * i + in[1];
    int x = in[id + 256], y = (int)in[id + 512] >> 20 | 1;
    char small = (char)x / (char)(y & 0x8e | 1);
    out[2 * id] = cubes + ((ulong)squares << 32);
    out[2 * id + 1] = (long)(x % y) * (x / y) + x % 8 + small + (long)cubes * -x % 12345;
}
