#include "importers/input_shapes.h"

#include <charconv>

#include "ir/constants.h"
#include "ir/support/diagnostics.h"

namespace shaper {
namespace {

constexpr std::string_view example =
    "\n  hint: write '[1,224,224,3],[1]' or 'ids:[batch,seq],mask:[batch,seq]'";

template <class Number>
bool parse_number(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end();
}

std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items;
  for (const auto item : trimmed(list) | std::views::split(','))
    items.push_back(trimmed({item.begin(), item.end()}));
  return items;
}

std::vector<GivenSize> parse_sizes(std::string_view list) {
  std::vector<GivenSize> sizes;
  std::ranges::transform(items_of(list), std::back_inserter(sizes), parse_size);
  if (sizes.size() > max_rank)
    fail<BadRequest>("rank {} is above the limit of {}", sizes.size(), max_rank);
  return sizes;
}

Element parse_element(std::string_view text, TensorType type) {
  if (float real = 0; type == TensorType::FLOAT32 && parse_number(text, real))
    return {.dim = 1, .scale = real};
  if (type == TensorType::BOOL && (text == "true" || text == "false"))
    return {.dim = text == "true" ? 1 : 0};
  int64_t number = 0;
  const auto bounds = integer_range(type);
  if (!bounds || !parse_number(text, number) || !bounds->contains(number)) {
    fail<BadRequest>("cannot read {} as a value of {}", quote(text), name_of(type));
  }
  return {.dim = number};
}

/// Names may hold anything, brackets too, so a shape is the first bracket that follows a colon.
size_t find_shape(std::string_view entry) {
  size_t open = entry.find('[');
  while (open != 0 && open != std::string_view::npos &&
         !trimmed(entry.substr(0, open)).ends_with(':'))
    open = entry.find('[', open + 1);
  return open;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

GivenSize parse_size(std::string_view text) {
  if (text == "?" || text == "-1") return {};
  if (is_symbol_name(text)) return {.name = std::string(text)};
  int64_t number = 0;
  if (!parse_number(text, number) || !any_size.contains(number)) {
    fail<BadRequest>(
        "{} is no size\n  a size is a number from 0 to {}, ?, -1, or a name that is no Python "
        "keyword",
        quote(text), max_size);
  }
  return {.number = number};
}

Elements parse_elements(std::string_view text, TensorType type) {
  if (!fits_elements(type))
    fail<BadRequest>("an input of {} cannot be given values", name_of(type));
  std::string flat(text);
  std::erase_if(flat, [](char c) { return c == '[' || c == ']'; });
  Elements elements;
  for (const std::string_view item : items_of(flat)) elements.push_back(parse_element(item, type));
  return elements;
}

std::vector<InputShape> parse_input_shapes(std::string_view text) {
  std::vector<InputShape> shapes;
  for (std::string_view rest = trimmed(text); shapes.empty() || !rest.empty();) {
    const size_t open = find_shape(rest);
    const size_t close = rest.find(']', open);
    if (close == std::string_view::npos) {
      fail<BadRequest>("in the input shapes {}: expected [sizes] or name:[sizes] at {}{}",
                       quote(text), quote(rest), example);
    }
    std::string_view name = trimmed(rest.substr(0, open));
    name = trimmed(name.substr(0, name.size() - 1));
    shapes.push_back({.input = std::string(name),
                      .sizes = parse_sizes(rest.substr(open + 1, close - open - 1))});
    rest = trimmed(rest.substr(close + 1));
    if (rest.empty()) break;
    if (!rest.starts_with(','))
      fail<BadRequest>("in the input shapes {}: expected ',' at {}{}", quote(text), quote(rest),
                       example);
    rest = trimmed(rest.substr(1));
  }
  return shapes;
}

}  // namespace shaper
