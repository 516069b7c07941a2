// Binary or text models, or bundles, as the seeds have it: the importer goes by the first bytes.

#include "tests/fuzz/pipeline.h"

// NOLINTNEXTLINE(*-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  shaper::test::run_pipeline({data, size});
  return 0;
}
