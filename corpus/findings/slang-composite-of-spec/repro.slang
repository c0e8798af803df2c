struct S2 { int m0; int m1; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;
[[vk::binding(16, 0)]] Texture1DArray<int4> image_3;
[[vk::binding(17, 0)]] SamplerState sampler_4;
[[vk::constant_id(0)]] const int tuning_5 = 7;
static const uint K6 = min(14u, 175u);

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  if (data_1[0].m1 < 1) {
    if (1u > uint(int(K6))) {
      int4 v7 = image_3.Load(int3(int2(uint2(uint(tuning_5) - 2u, uint(tuning_5))), 0), 2);
      data_1[0].m0 = v7.x;
    }
  }
}
