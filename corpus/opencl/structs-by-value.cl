// Structs with padding, unions and pointers in them, passed and returned by value.
typedef struct {
    char tag;
    union { uint word; uchar bytes[4]; ushort halves[2]; } data;
    long total;
    int history[5];
} State;

typedef struct { global const uint *next; int *count; } Reader;

static uint take(Reader *reader) {
    ++*reader->count;
    return *reader->next++;
}

__attribute__((noinline)) State advance(State state, Reader reader) {
    state.data.word ^= take(&reader);
    state.data.bytes[state.tag & 3] += 7;
    state.total -= state.data.halves[1] * (long)take(&reader);
    state.history[(uchar)state.tag++ % 5] += state.data.bytes[2];
    return state;
}

kernel void run(global const uint *in, global long *out) {
    int id = get_global_id(0), counts[2] = {0};
    State first = {id, {1}, -5, {1, 2, 3}}, last = first;
    for (int i = 0; i < id % 4; i++) last = advance(last, (Reader){in + id + i, counts + (i & 1)});
    out[id] = last.total + last.history[id % 5] + first.data.word + counts[0] * 100 + counts[1];
}
