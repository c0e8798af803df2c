[[vk::binding(1, 0)]] RWStructuredBuffer<uint> dst_1;

[numthreads(32, 1, 1)]
void main() {
  uint v2 = WavePrefixSum(1u);
  dst_1[WaveGetLaneIndex()] = v2;
}
