// A tokenizer written with goto, whose loops have several entries.
kernel void run(global const uchar *in, global uint *out) {
    global const uchar *p = in + get_global_id(0) * 24, *end = p + 24;
    uint tokens = 0, value = 0, c = *p++;
    if (c & 1) goto number;
    if (c & 2) goto quoted;
space:
    if (p == end) goto done;
    c = *p++;
    if (c < 60) goto space;
    tokens++;
    if (c > 200) goto quoted;
number:
    value = value * 10 + c % 10;
    if (p == end) goto done;
    c = *p++;
    if (c < 128) goto number;
    if (c < 230) goto space;
quoted:
    while (p != end) {
        c = *p++;
        if (c == 255) return;
        if (c % 5 == 0) goto space;
        if (c % 7 == 0) goto number;
        value ^= c << (tokens & 15);
    }
done:
    out[get_global_id(0)] = value + (tokens << 24);
}
