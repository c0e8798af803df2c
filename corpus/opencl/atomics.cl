// Atomics whose order does not matter, and exchanges on a word that one work-item owns.
kernel void run(global const int *in, global int *out) {
    uint id = get_global_id(0);
    int x = in[id];
    atomic_min(out, x);
    atomic_max(out + 1, x);
    atomic_max((global uint *)out + 2, (uint)x);
    atomic_xor(out + 3, x);
    atomic_or(out + 4 + (id & 3), 1 << (x & 31));
    global int *own = out + 8 + 2 * id;
    atomic_xchg(own, x & 1);
    own[1] = atomic_cmpxchg(own, 1, x);
}
