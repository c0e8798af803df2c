// A table in constant memory, a table of strings, and a switch that becomes a lookup.
constant uint NIBBLES[16] = {0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4,
                             0x4db26158, 0x5005713c, 0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c,
                             0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c};
constant char *constant WORDS[3] = {"warp", "check\n", "\"all\" lanes\\"};

static uint update(uint crc, uchar byte) {
    crc = NIBBLES[(crc ^ byte) & 15] ^ crc >> 4;
    return NIBBLES[(crc ^ byte >> 4) & 15] ^ crc >> 4;
}

kernel void run(constant uint *in, global uint *out) {
    uint id = get_global_id(0), crc = in[id];
    for (constant char *c = WORDS[crc % 3]; *c; c++) crc = update(crc, *c);
    constant uint *salts = crc & 1 ? in : NIBBLES;
    switch (crc >> 29) {
    case 0: crc += 17; break;
    case 1: crc += 4; break;
    case 2: case 5: crc += 99; break;
    case 4: crc += 1000; break;
    case 6: crc += 3; break;
    }
    out[id] = crc ^ salts[id & 15];
}
