// A shared object with the libraries inside.

#include <circle_shaper/model.h>

/// The first dimension of the first output for this batch, or -1 if the model is refused.
extern "C" int64_t output_batch(const char* path, int64_t batch) try {
  shaper::Model model = shaper::Model::load(path);
  model.rebatch_to(batch);
  return model.outputs().at(0).shape->at(0).evaluate({});
} catch (const shaper::Error&) {
  return -1;
}
