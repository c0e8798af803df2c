struct S2 { uint m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;
[[vk::constant_id(1)]] const uint tuning_3 = 0x7ffffffeu;

[numthreads(1, 1, 1)]
void main() {
  data_1[0].m0 = uint3(tuning_3, 0u, tuning_3).x;
}
