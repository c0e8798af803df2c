// Blurs bytes through a local tile that starts out undefined, and swaps results through global memory.
kernel void run(global const uchar *in, global uchar *out) {
    local uchar tile[66];
    local struct { ushort sum; uchar peak; } cells[64];
    int me = get_local_id(0), id = get_global_id(0);
    tile[me + 1] = in[id + 1];
    if (me == 0 || me == 63) tile[me ? 65 : 0] = in[me ? id + 2 : id];
    barrier(CLK_LOCAL_MEM_FENCE);
    cells[me].sum = tile[me] + 2 * tile[me + 1] + tile[me + 2];
    cells[me].peak = max(tile[me], tile[me + 2]);
    out[id] = cells[me].sum / 4;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    ((global ushort *)out)[256 + id] = out[id ^ 5] * cells[63 - me].peak;
}
