// Counts bytes with local atomics, and merges the counts with global ones.
kernel void run(global const uchar *in, global uint *out, uint n) {
    local uint bins[64];
    uint me = get_local_id(0);
    bins[me] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t at = get_global_id(0); at < n * 20; at += get_global_size(0)) atomic_inc(&bins[in[at] >> 2]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(out + me, bins[me]);
}
