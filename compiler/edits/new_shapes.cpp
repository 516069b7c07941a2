// Shapes that a caller gives as data. They pass the same checks as those on the command line.

#include "compiler/session.h"
#include "importers/input_shapes.h"

namespace shaper {
namespace {

std::string dimension_text(const Dimension& dimension) {
  const auto* number = std::get_if<int64_t>(&dimension);
  return number != nullptr ? std::to_string(*number) : std::get<std::string>(dimension);
}

}  // namespace

GivenSize given_size_of(const Dimension& dimension) {
  return parse_size(dimension_text(dimension));
}

std::vector<InputShape> input_shapes_of(const std::vector<NewShape>& shapes) {
  if (shapes.empty()) fail<BadRequest>("no shape is given");
  std::vector<InputShape> result;
  for (const auto& [input, dimensions] : shapes) {
    if (dimensions.size() > max_rank)
      fail<BadRequest>("rank {} is above the limit of {}", dimensions.size(), max_rank);
    InputShape& shape = result.emplace_back(InputShape{.input = input});
    std::ranges::transform(dimensions, std::back_inserter(shape.sizes), given_size_of);
  }
  return result;
}

std::string to_string(const std::vector<NewShape>& shapes) {
  std::vector<std::string> texts;
  for (const auto& [input, dimensions] : shapes) {
    texts.push_back(
        fmt::format("{}{}[{}]", input, input.empty() ? "" : ":",
                    fmt::join(dimensions | std::views::transform(dimension_text), ",")));
  }
  return fmt::to_string(fmt::join(texts, ","));
}

}  // namespace shaper
