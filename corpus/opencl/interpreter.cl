// A stack machine whose cases fall through, and which leaves two loops at once.
kernel void run(global const uchar *in, global int *out, uint n) {
    global const uchar *code = in + get_global_id(0) * 16;
    uint stack[8] = {n, 1}, top = 1, fuel = 40;
    for (int pass = 0; pass < 3; pass++)
        for (uint at = 0; at < 16; at++) {
            if (!--fuel) goto halt;
            switch (code[at] % 11) {
            case 0: stack[top] *= 3;
            case 1: stack[top] += code[at];
            case 2: if (top < 7) top++; stack[top] = at; continue;
            default: stack[top] ^= stack[0];
            case 5: if (top) top--; else break;
                stack[top] -= stack[top + 1];
                break;
            case 6: at += stack[top] & 3; break;
            case 7: if (stack[top] % 13 == 0) goto halt;
            }
            stack[0]++;
        }
halt:
    out[get_global_id(0)] = stack[top] + stack[0] * 31 + fuel;
}
