// The typed requests of a Pipeline: read from the command's text, and handed to the passes.

#include "compiler/requests.h"

#include <charconv>
#include <filesystem>

#include "importers/input_shapes.h"
#include "ir/lookup.h"

namespace shaper {
namespace {

Dimension dimension_of(const GivenSize& size) {
  if (!size.name.empty()) return size.name;
  return size.number.value_or(-1);
}

/// Names may hold commas, so one separates only where there is a `=` on both sides of it.
std::vector<std::string> assignments_in(std::string_view list) {
  std::vector<std::string> parts(1);
  for (const auto range : std::views::split(list, ',')) {
    const std::string piece(range.begin(), range.end());
    if (parts.back().find('=') != std::string::npos && piece.find('=') != std::string::npos)
      parts.emplace_back();
    parts.back() += parts.back().empty() ? piece : "," + piece;
  }
  return parts;
}

/// Names that exist as they are hold no separator, whatever is in them.
bool names_file(const std::string& text) {
  std::error_code ignored;
  return std::filesystem::exists(text, ignored);
}

std::optional<std::vector<float>> numbers_in(std::string_view list) {
  std::vector<float> numbers;
  for (const auto range : std::views::split(list, ',')) {
    const std::string_view piece = trimmed(std::string_view(range.begin(), range.end()));
    const auto [end, error] = std::from_chars(piece.begin(), piece.end(), numbers.emplace_back());
    if (error != std::errc{} || end != piece.end()) return std::nullopt;
  }
  return numbers;
}

std::optional<Precision> precision_named(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return c == '_' ? '-' : std::tolower(c); });
  const auto* found = std::ranges::find(precision_names, trimmed(name));
  if (found == precision_names.end()) return std::nullopt;
  return static_cast<Precision>(found - precision_names.begin());
}

}  // namespace

ShapeList::ShapeList(const std::string& text) {
  try {
    for (const auto& [input, sizes] : parse_input_shapes(text)) {
      NewShape& shape = shapes.emplace_back(NewShape{.input = input});
      std::ranges::transform(sizes, std::back_inserter(shape.dimensions), dimension_of);
    }
  } catch (const BadRequest& request) {
    throw UsageError(request.what());
  }
}

FrozenInput::FrozenInput(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos)
    throw UsageError("--freeze_input takes NAME=VALUES, as in 'size=[224,224]'");
  input = trimmed(std::string_view(text).substr(0, equals));
  values = text.substr(equals + 1);
}

RenamingList::RenamingList(const std::string& text) {
  for (const std::string_view assignment : assignments_in(text)) {
    const size_t equals = assignment.rfind('=');
    if (equals == std::string_view::npos || trimmed(assignment.substr(equals + 1)).empty())
      throw UsageError(fmt::format("--rename takes OLD=NEW, not {}", quote(assignment)));
    renamings.push_back({.from = std::string(assignment.substr(0, equals)),
                         .to = std::string(trimmed(assignment.substr(equals + 1)))});
  }
}

Choice::Choice(const std::string& text) : answer(trimmed(text)) {
  if (answer == "likely") return;
  const size_t equals = std::min(text.find('='), text.size());
  question = trimmed(std::string_view(text).substr(0, equals));
  answer = trimmed(std::string_view(text).substr(std::min(equals + 1, text.size())));
  if (question.empty() || answer.empty())
    throw UsageError(fmt::format("--choose takes ID=ANSWER or likely, not {}", quote(text)));
}

Replacement::Replacement(const std::string& text) {
  const size_t equals = std::min(text.find('='), text.size());
  model = trimmed(std::string_view(text).substr(0, equals));
  path = trimmed(std::string_view(text).substr(std::min(equals + 1, text.size())));
  if (model.empty() || path.empty())
    throw UsageError(fmt::format("--replace_model takes NAME=FILE, not {}", quote(text)));
}

Part::Part(const std::string& text) : path(trimmed(text)) {
  const size_t colon = text.rfind(':', text.find('='));
  if (names_file(text)) {
    path = text;
  } else if (colon != std::string::npos && text.find('=') != std::string::npos) {
    path = trimmed(std::string_view(text).substr(0, colon));
    for (const std::string& each : assignments_in(std::string_view(text).substr(colon + 1)))
      parameters.emplace_back(each);
  }
  if (path.empty()) throw UsageError("a part is a file, or a name as in top_k:k=2");
}

Connections::Connections(const std::string& text) {
  for (const std::string_view pair : assignments_in(text)) {
    const size_t equals = std::min(pair.rfind('='), pair.size());
    const auto& [output, input] = pairs.emplace_back(
        trimmed(pair.substr(0, equals)), trimmed(pair.substr(std::min(equals + 1, pair.size()))));
    if (output.empty() || input.empty())
      throw UsageError(fmt::format("--connect takes OUTPUT=INPUT, not {}", quote(pair)));
  }
}

NewSignature::NewSignature(const std::string& text) : part("", {}) {
  const size_t equals = text.find('=');
  key = trimmed(std::string_view(text).substr(0, equals));
  if (key.empty() || equals == std::string::npos)
    throw UsageError(fmt::format("--add_signature takes KEY=FILE, not {}", quote(text)));
  part = text.substr(equals + 1);
}

OptionSetting::OptionSetting(const std::string& text) {
  const size_t equals = text.rfind('=');
  const size_t colon = text.rfind(':', equals);
  if (equals != std::string::npos && colon != std::string::npos) {
    where = trimmed(std::string_view(text).substr(0, colon));
    name = trimmed(std::string_view(text).substr(colon + 1, equals - colon - 1));
    value = trimmed(std::string_view(text).substr(equals + 1));
  }
  if (where.empty() || name.empty() || name.find('=') != std::string::npos)
    throw UsageError(
        fmt::format("each --set_option takes one WHERE:NAME=VALUE, not {}", quote(text)));
}

Normalizing::Normalizing(const std::string& text) {
  const size_t slash = std::min(text.find('/'), text.size());
  mean = numbers_in(std::string_view(text).substr(0, slash)).value_or(mean);
  deviation = numbers_in(text.substr(std::min(slash + 1, text.size()))).value_or(deviation);
  if (mean.empty() || deviation.empty())
    throw UsageError(fmt::format("--normalize takes MEAN/STD or R,G,B/R,G,B, not {}", quote(text)));
}

Labels::Labels(const std::string& text) : path(text) {
  if (const size_t equals = text.find('='); equals != std::string::npos && !names_file(text)) {
    output = trimmed(std::string_view(text).substr(0, equals));
    path = trimmed(std::string_view(text).substr(equals + 1));
  }
  if (path.empty()) throw UsageError("--labels takes FILE or OUTPUT=FILE");
}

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
