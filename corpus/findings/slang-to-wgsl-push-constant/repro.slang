[[vk::binding(1, 0)]] RWStructuredBuffer<uint> dst_1;
struct S3 { uint m0; uint m1; uint m2; uint m3; };
[[vk::push_constant]] ConstantBuffer<S3> push_2;

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  dst_1[0] = push_2.m1;
}
