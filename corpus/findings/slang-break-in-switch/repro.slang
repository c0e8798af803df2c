[[vk::binding(2, 0)]] RWStructuredBuffer<uint2> traps_1;
struct S3 { uint m0; };
[[vk::binding(0, 0)]] RWStructuredBuffer<S3> data_2;
static uint trap_4 = 0u;

[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  uint c5 = 1u;
  while (!(int(c5) <= -1)) {
    bool leaves_6 = false;
    switch (1u) {
      case 0u: {
        break;
      }
      default: {
        if (1u > data_2[0].m0) {
          traps_1[0] = uint2(4u, 1u);
          trap_4 = 1u;
          leaves_6 = true;
          break;
        }
        break;
      }
    }
    if (leaves_6) {
      break;
    }
    c5 = 0xffffffffu;
  }
  if (trap_4 != 0u) {
    return;
  }
}
