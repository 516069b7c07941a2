// The requests of a Pipeline, checked and in the types that the passes take.

#include "compiler/requests.h"

#include "importers/input_shapes.h"
#include "ir/lookup.h"

namespace shaper {
namespace {

std::optional<Precision> precision_named(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return c == '_' ? '-' : std::tolower(c); });
  const auto* found = std::ranges::find(precision_names, trimmed(name));
  if (found == precision_names.end()) return std::nullopt;
  return static_cast<Precision>(found - precision_names.begin());
}

}  // namespace

resize::Choices choices_of(const std::vector<Choice>& choices) {
  resize::Choices all;
  for (const auto& [question, answer] : choices) {
    if (question.empty()) {
      all.takes_likely = true;
    } else if (all.answers.try_emplace(question, answer).first->second != answer) {
      fail<BadRequest>("the question {} got two answers", quote(question));
    }
  }
  return all;
}

void warn_of_idle_choices(const std::vector<Choice>& choices, const std::vector<Question>& asked,
                          const Listener& listener) {
  for (const Choice& choice : choices) {
    if (choice.question.empty() || std::ranges::count(asked, choice.question, &Question::id) > 0)
      continue;
    listener.warn(
        fmt::format("--choose: there is no question {} at these sizes", quote(choice.question)));
  }
}

GivenSize given_size_of(const Dimension& dimension) {
  const auto* number = std::get_if<int64_t>(&dimension);
  return parse_size(number != nullptr ? std::to_string(*number)
                                      : std::string(trimmed(std::get<std::string>(dimension))));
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

quantize::Request quantize_request_of(const Quantizing& how) {
  const std::optional<Precision> mode = precision_named(how.mode);
  if (mode.value_or(Precision::float32) == Precision::float32) {
    fail<BadRequest>("there is no mode {} of quantising\n  the modes are: {}", quote(how.mode),
                     fmt::join(precision_names | std::views::drop(1), ", "));
  }
  quantize::Request request{.mode = *mode};
  for (const std::string& text : how.skip) {
    // Names hold colons too, as in `dense/MatMul:0`.
    const size_t colon = text.rfind(':');
    const auto own =
        colon == std::string::npos ? std::nullopt : precision_named(text.substr(colon + 1));
    request.exceptions.push_back({std::string(trimmed(own ? text.substr(0, colon) : text)),
                                  own.value_or(Precision::float32)});
  }
  return request;
}

std::optional<MemoryBudget> memory_budget_of(const Pipeline& pipeline) {
  if (pipeline.arena_budget && pipeline.memory_budget)
    fail<BadRequest>("a model has one budget: give --arena_budget or --memory_budget");
  if (pipeline.arena_for && !pipeline.arena_budget)
    fail<BadRequest>("--arena_for needs --arena_budget");
  if (pipeline.memory_budget) return MemoryBudget{.bytes = *pipeline.memory_budget};
  if (!pipeline.arena_budget) return std::nullopt;
  const std::optional<MicroBuild> build = micro_build_named(pipeline.arena_for.value_or(""));
  if (pipeline.arena_for && !build) {
    fail<BadRequest>("--arena_for takes host64, arm32, cmsis_nn or cmsis_nn_any, not {}",
                     quote(*pipeline.arena_for));
  }
  return MemoryBudget{.bytes = *pipeline.arena_budget, .is_for_whole_arena = true, .build = build};
}

std::vector<Renaming> all_renamings(const std::vector<RenamingList>& lists) {
  std::vector<Renaming> all;
  for (const RenamingList& list : lists) std::ranges::copy(list.renamings, std::back_inserter(all));
  return all;
}

}  // namespace shaper
