static uint calls_2 = 0u;
uint first_3() {
  if (calls_2++ == 0u) return 0u;
  return 0u;
}
static uint cell3_1 = first_3();

[numthreads(1, 1, 1)]
void main() {
  if (!true) {
    cell3_1 = 1u;
  }
}
