// Calls the shared object: host MODEL

#include <cstdint>

extern "C" int64_t output_batch(const char* path, int64_t batch);

int main(int argc, char** argv) {
  return argc == 2 && output_batch(argv[1], 3) == 3 && output_batch(argv[1], 0) == -1 ? 0 : 1;
}
