struct S2 { uint2 m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;

[numthreads(1, 1, 1)]
void main() {
  bool2 v3 = uint2(0u, 0u) >= uint2(56u, 0u);
  uint2 v4 = uint2(1u, 1u);
  uint2 v5 = uint2(0u, 0u);
  data_1[0].m0 = uint2(v3.x ? v4.x : v5.x, v3.y ? v4.y : v5.y);
}
