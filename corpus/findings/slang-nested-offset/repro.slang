struct S2 { float m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;
[[vk::binding(22, 0)]] Texture3D<float4> image_3;
[[vk::binding(23, 0)]] SamplerState sampler_4;

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  float4 v5 = image_3.SampleLevel(sampler_4, float3(float2(-0.6503732f, 0.55251694f), -1.0f), 2.0f, int3(int2(-1, 2), 7));
  data_1[0].m0 = v5.x;
}
