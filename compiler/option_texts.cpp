// The typed requests of a Pipeline, read from the texts of the command's options.

#include <charconv>
#include <filesystem>

#include "circle_shaper/model.h"
#include "importers/input_shapes.h"
#include "ir/lookup.h"

namespace shaper {
namespace {

/// What lies on either side of a separator, trimmed. If `at` is npos, the second is empty.
std::pair<std::string, std::string> split_at(std::string_view text, size_t at) {
  return {std::string(trimmed(text.substr(0, at))),
          std::string(at == std::string_view::npos ? "" : trimmed(text.substr(at + 1)))};
}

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
  std::tie(question, answer) = split_at(text, text.find('='));
  if (question.empty() || answer.empty())
    throw UsageError(fmt::format("--choose takes ID=ANSWER or likely, not {}", quote(text)));
}

Replacement::Replacement(const std::string& text) {
  std::tie(model, path) = split_at(text, text.find('='));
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
    const auto& [output, input] = pairs.emplace_back(split_at(pair, pair.rfind('=')));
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
  const auto [means, deviations] = split_at(text, text.find('/'));
  mean = numbers_in(means).value_or(mean);
  deviation = numbers_in(deviations).value_or(deviation);
  if (mean.empty() || deviation.empty())
    throw UsageError(fmt::format("--normalize takes MEAN/STD or R,G,B/R,G,B, not {}", quote(text)));
}

Labels::Labels(const std::string& text) : path(text) {
  if (const size_t equals = text.find('='); equals != std::string::npos && !names_file(text))
    std::tie(output, path) = split_at(text, equals);
  if (path.empty()) throw UsageError("--labels takes FILE or OUTPUT=FILE");
}

}  // namespace shaper
