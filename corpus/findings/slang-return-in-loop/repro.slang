struct S2 { uint m0; uint m1; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  uint v3 = data_1[0].m0;
  if (v3 != 0u) {
    while (!(int(data_1[0].m1) < 0)) {
      return;
    }
  }
}
