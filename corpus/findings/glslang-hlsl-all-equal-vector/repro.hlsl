[[vk::binding(1, 0)]] RWStructuredBuffer<uint> dst_1;

[numthreads(32, 1, 1)]
void main(uint local_index_2 : SV_GroupIndex) {
  uint v3 = all(WaveActiveAllEqual(uint3(1u, 1u, 1u))) ? 1u : 0u;
  dst_1[local_index_2] = v3;
}
