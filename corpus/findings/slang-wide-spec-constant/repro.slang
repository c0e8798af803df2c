struct S2 { uint m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;
[[vk::constant_id(0)]] const uint64_t tuning_3 = 0xffffffffffffffefull;

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  uint64_t v4 = int64_t(tuning_3) < 1ll ? 1ull : 7ull;
  data_1[0].m0 = uint2(uint(v4), uint(v4 >> uint64_t(32u))).y;
}
