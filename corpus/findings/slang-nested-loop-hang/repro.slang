struct S2 { uint m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  uint x3;
  uint c4 = 0xffffffffu;
  while (true) {
    uint c5 = c4;
    uint r6;
    while (true) {
      uint v7 = c5 / data_1[0].m0;
      if (false) {
        c5 = 1u;
        continue;
      } else {
        r6 = v7;
        break;
      }
    }
    if (int(r6) > 6) {
      break;
    }
    c4 = x3;
  }
}
