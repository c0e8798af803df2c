// Reads and writes records of 15 bytes, so neighbours share words.
typedef struct __attribute__((packed)) {
    uchar kind;
    uint key;
    short delta;
    ulong stamp;
} Record;

kernel void run(global const Record *in, global Record *out) {
    size_t id = get_global_id(0);
    Record record = in[id];
    if (record.kind & 1) {
        out[id] = in[255 - id];
        out[id].delta += record.delta;
        return;
    }
    record.key += record.delta;
    record.stamp = record.stamp >> record.kind % 64 ^ record.key;
    out[id] = record;
}
