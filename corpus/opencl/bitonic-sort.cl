// Sorts each workgroup's keys in local memory.
kernel void run(global const uint *in, global uint *out) {
    local uint keys[64];
    uint me = get_local_id(0);
    keys[me] = in[get_global_id(0)];
    for (uint size = 2; size <= 64; size *= 2)
        for (uint gap = size / 2; gap > 0; gap /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            uint other = me ^ gap;
            if (other > me && (keys[me] > keys[other]) == !(me & size)) {
                uint kept = keys[me];
                keys[me] = keys[other];
                keys[other] = kept;
            }
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = keys[me];
}
