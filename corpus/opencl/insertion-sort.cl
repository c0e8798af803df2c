// Sorts a private array of shorts through helpers that take pointers.
static void swap(short *a, short *b) {
    short kept = *a;
    *a = *b;
    *b = kept;
}

void sort(short *first, short *end) {
    for (short *next = first + 1; next < end; next++)
        for (short *p = next; p != first && p[-1] > p[0]; p--) swap(p - 1, p);
}

kernel void run(global const short *in, global short *out) {
    size_t row = get_global_id(0) * 11;
    short items[11], low = in[row], high = in[row + 1];
    for (int i = 0; i < 11; i++) items[i] = in[row + i];
    if (low > high) swap(&low, &high);
    sort(items, items + 5 + (high & 3) * 2);
    items[low & 7] ^= high;
    for (int i = 0; i < 11; i++) out[row + i] = items[i];
}
