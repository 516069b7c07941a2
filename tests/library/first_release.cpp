// Loads a model once, and asks for its output shapes at several batch sizes.
//
//     resize MODEL INPUT_SHAPES... [-o OUTPUT]

#include <circle_shaper/model.h>

#include <iostream>
#include <string>
#include <vector>

namespace {

// A custom operator that doubles the last axis. The same code serves numbers and formulas.
void doubled(shaper::CustomCall& call) {
  auto shape = call.shape(0);
  if (!shape || shape->empty()) return;
  shape->back() = shape->back() * 2;
  call.set_shape(0, *shape);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  shaper::Model model = shaper::Model::load(arguments.at(0));
  model.register_rule("Doubled", doubled);
  for (size_t i = 1; i < arguments.size(); ++i) {
    if (arguments[i] == "-o") {
      model.rewrite({.o1 = true, .output_path = arguments.at(++i)});
      model.save(arguments[i]);
      continue;
    }
    model.set_input_shapes(arguments[i]);
    for (const shaper::TensorInfo& output : model.outputs()) {
      std::cout << output.name << ": " << output.shape_text() << '\n';
    }
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
