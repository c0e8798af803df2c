struct S2 { float m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S2> data_1;

[numthreads(1, 1, 1)]
void main() {
  data_1[0].m0 = fmod(-0.9502425f, 2.9467518f);
}
