// Multiplies 16 by 16 matrices of small whole floats in 8 by 8 tiles.
kernel void run(global const uint *in, global float *out) {
    local float a[8][8], b[8][8];
    int x = get_local_id(0) % 8, y = get_local_id(0) / 8;
    int column = get_group_id(0) % 2 * 8 + x, row = get_group_id(0) / 2 * 8 + y;
    float sum = 0.5f;
    for (int tile = 0; tile < 16; tile += 8) {
        a[y][x] = in[row * 16 + tile + x] % 19;
        b[y][x] = (int)(in[256 + (tile + y) * 16 + column] % 23) - 11;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 8; k++) sum += a[y][k] * b[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[row * 16 + column] = sum;
}
