// Merges from two places, one of which may be the output buffer, and copies ranges of any length.
kernel void run(global const uint *in, global uint *out, uint n) {
    size_t id = get_global_id(0);
    global uint *row = out + id * 16;
    for (uint i = 0; i < in[id] % 5; i++) row[12 + i] = in[i + id];
    global const uint *left = in + id * 4, *right = id < n ? in + 2048 + id * 4 : row + 12;
    global const uint *left_end = left + 4, *right_end = right + 4;
    while (left < left_end && right < right_end) *row++ = *(*left < *right ? left++ : right++);
    *row = (right_end - right) * 16 + (left_end - left);
    uchar bytes[200] = {0};
    __builtin_memset(bytes + 3, id, in[id] % 23);
    __builtin_memcpy(bytes + 20, in + id, in[id + 1] % 19);
    __builtin_memmove(bytes + id % 9, bytes + 4, 30);
    for (int i = 0; i < 40; i++) row[1] = row[1] * 33 + bytes[i];
}
