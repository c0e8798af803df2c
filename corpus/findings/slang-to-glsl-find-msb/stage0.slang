struct S2 { uint m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  data_1[0].m0 = firstbithigh(firstbithigh(0u));
}
