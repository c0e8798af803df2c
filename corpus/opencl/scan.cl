// A prefix sum in two halves of a local argument, whose pointers change places each round.
kernel void run(global const uint *in, global uint *out, uint n, local uint *scratch) {
    size_t me = get_local_id(0), id = get_global_id(0);
    local uint *from = scratch, *to = scratch + get_local_size(0);
    from[me] = id < n ? in[id] : 0;
    for (size_t gap = 1; gap < get_local_size(0); gap <<= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[me] = me >= gap ? from[me] + from[me - gap] : from[me];
        local uint *kept = from;
        from = to;
        to = kept;
    }
    out[id] = from[me];
}
