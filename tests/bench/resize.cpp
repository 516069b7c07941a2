// Times new input shapes through the library: resize MODEL INPUT SHAPE_A SHAPE_B

#include <chrono>
#include <iostream>

#include "circle_shaper/model.h"

int main(int argc, char** argv) try {
  constexpr size_t rounds = 200;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  shaper::Model model = shaper::Model::load(arguments.at(0));
  size_t visits = 0;
  const auto resize = [&](size_t round) {
    model.set_input_shapes(arguments.at(1) + ":" + arguments.at(2 + round % 2));
    visits = model.infer();
  };
  resize(1);
  const auto start = std::chrono::steady_clock::now();
  for (size_t round = 0; round < rounds; ++round) resize(round);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cout << elapsed.count() / rounds << ' ' << visits << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
