#version 450
layout(local_size_x = 1, local_size_y = 1, local_size_z = 1) in;

void main() {
  int c1 = 0;
  int c2 = 1;
  int c3 = 0;
  for (; uint(c1) < 3u; c1 = c1 + 1, c3 = 1) {
  }
}
