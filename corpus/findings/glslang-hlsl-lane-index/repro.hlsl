[[vk::binding(0, 0)]] StructuredBuffer<uint> src_1;
[[vk::binding(1, 0)]] RWStructuredBuffer<uint> dst_2;

uint helper2_3() {
  return src_1[WaveGetLaneIndex()];
}

[numthreads(32, 1, 1)]
void main() {
  uint v4 = helper2_3();
  dst_2[WaveGetLaneIndex()] = v4;
}
