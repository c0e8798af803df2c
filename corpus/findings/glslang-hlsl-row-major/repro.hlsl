struct S2 { row_major float2x4 m0; };
[[vk::binding(5, 0)]] ConstantBuffer<S2> transform_1;
struct S4 { float m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S4> data_3;

[numthreads(1, 1, 1)]
void main() {
  data_3[0].m0 = mul(float2(4.0f, 4.0f), transform_1.m0).x;
}
