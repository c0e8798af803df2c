[[vk::binding(1, 0)]] RWStructuredBuffer<uint> dst_1;
struct S3 { uint4 m0; uint m1; };
struct S4 { S3 m0; };
struct S5 { S4 m0; uint3 m1; };
[[vk::binding(3, 0)]] ConstantBuffer<S5> block_2;

[numthreads(1, 1, 1)]
void main() {
  S5 v6 = {{{uint4(0u, 0u, 0u, 0u), 0u}}, uint3(0u, 0u, 0u)};
  S5 t7 = v6;
  t7.m1 = uint3(1u, 1u, 1u);
  dst_1[24] = t7.m1.y ^ uint2(block_2.m0.m0.m0.w, uint2(1u, 1u).y).y;
}
