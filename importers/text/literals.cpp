#include "importers/text/literals.h"

#include <algorithm>
#include <random>

namespace shaper::text {
namespace {

using Kind = Token::Kind;

/// What all repeated and noise constants of one model may add up to.
constexpr size_t max_generated_bytes = size_t{1} << 28U;

template <class T>
void append(std::string& bytes, T value, size_t size = sizeof(T)) {
  bytes += as_text(bytes_of(std::array{value}).first(size));
}

/// A count, then where each string starts and the last one ends, then the strings.
std::string string_buffer(const std::vector<std::string>& strings) {
  std::string bytes;
  append(bytes, static_cast<int32_t>(strings.size()));
  size_t offset = sizeof(int32_t) * (strings.size() + 2);
  append(bytes, static_cast<int32_t>(offset));
  for (const std::string& string : strings)
    append(bytes, static_cast<int32_t>(offset += string.size()));
  for (const std::string& string : strings) bytes += string;
  return bytes;
}

}  // namespace

bool LiteralReader::at_literal() const {
  return type_with_short_name(tokens_.peek().text).has_value();
}

TensorType LiteralReader::type() {
  if (!at_literal()) tokens_.expected("a type, such as f32, i32, i8 or bool");
  return type_with_short_name(tokens_.take().text).value_or(TensorType::FLOAT32);
}

bool LiteralReader::at_shape() const {
  const auto rest = tokens_.rest();
  const auto close = std::ranges::find(rest, "]", &Token::text);
  return close != rest.end() && std::next(close)->is("{");
}

void LiteralReader::literal(Value& value) {
  const TensorType element = value.stored_type = type();
  value.has_stored_type = true;
  Dims dims;
  const bool is_scalar = tokens_.accept("(");
  if (!is_scalar) tokens_.expect("[");
  if (!is_scalar && at_shape()) {
    tokens_.list("]", [&] { dims.emplace_back(tokens_.integer(0, max_size)); });
    const auto count = product(dims).number();
    if (!count) tokens_.error(tokens_.peek(), "the size of this constant overflows");
    tokens_.expect("{");
    value.buffer = shaped_data(element, static_cast<size_t>(*count));
  } else {
    const Token& start = tokens_.peek();
    size_t count = 0;
    const std::string bytes = elements(element, is_scalar ? ")" : "]", count);
    if (is_scalar && count != 1) tokens_.error(start, "a scalar has one element");
    if (!is_scalar) dims.emplace_back(static_cast<int64_t>(count));
    value.buffer = module_.add_buffer(module_.storage.keep(bytes_of(bytes)));
  }
  value.stored = module_.store(dims);
}

std::string LiteralReader::elements(TensorType type, std::string_view close, size_t& count) {
  std::string bytes;
  std::vector<std::string> strings;
  tokens_.list(close, [&] {
    ++count;
    if (const auto bounds = integer_range(type)) {
      append(bytes, tokens_.integer(bounds->min, bounds->max), byte_width(type));
    } else if (type == TensorType::FLOAT32) {
      append(bytes, static_cast<float>(tokens_.real()));
    } else if (type == TensorType::FLOAT64) {
      append(bytes, tokens_.real());
    } else if (type == TensorType::STRING) {
      strings.push_back(tokens_.bytes());
    } else {
      tokens_.expected(
          fmt::format(R"({0} data as bytes: {0}[shape]{{x"..."}})", short_name_of(type)));
    }
  });
  return type == TensorType::STRING ? string_buffer(strings) : bytes;
}

BufferId LiteralReader::shaped_data(TensorType type, size_t count) {
  const Token& start = tokens_.peek();
  if (tokens_.at(Kind::hex) || tokens_.at(Kind::buffer)) {
    const BufferId buffer = data();
    tokens_.expect("}");
    return buffer;
  }
  if (tokens_.accept("noise")) {
    tokens_.expect("}");
    const auto bytes = generate(type, count);
    std::minstd_rand random(static_cast<uint32_t>(module_.buffers.size()));
    for (size_t at = 0; at < bytes.size(); at += byte_width(type)) {
      const auto step = static_cast<int>(random() % 255) - 127;
      if (type == TensorType::FLOAT32) {
        store(&bytes[at], static_cast<float>(step) / 128);
      } else {
        store_integer(type, &bytes[at], type == TensorType::BOOL ? std::abs(step) % 2 : step);
      }
    }
    return module_.add_buffer(bytes);
  }
  size_t given = 0;
  const std::string bytes = elements(type, "}", given);
  if (given == count) return module_.add_buffer(module_.storage.keep(bytes_of(bytes)));
  if (given != 1 || type == TensorType::STRING) {
    tokens_.error(
        start, fmt::format("the shape has {}, but {} are given", counted(count, "element"), given));
  }
  const auto repeated = generate(type, count);
  for (size_t at = 0; at < repeated.size(); at += bytes.size())
    std::ranges::copy(bytes, &repeated[at]);
  return module_.add_buffer(repeated);
}

std::span<uint8_t> LiteralReader::generate(TensorType type, size_t count) {
  const size_t width = byte_width(type);
  if (type != TensorType::FLOAT32 && type != TensorType::FLOAT64 && !integer_range(type)) {
    tokens_.error(tokens_.peek(),
                  fmt::format("{} constants cannot be generated", short_name_of(type)));
  }
  if (count > (max_generated_bytes - generated_) / width) {
    tokens_.error(tokens_.peek(), fmt::format("generated constants pass the limit of {} bytes",
                                              max_generated_bytes));
  }
  generated_ += count * width;
  return module_.storage.allocate(count * width);
}

LiteralReader::Label& LiteralReader::label() {
  const Token& token = tokens_.take(Kind::buffer, "a buffer's label, such as @1");
  const auto [entry, is_new] = labels_.try_emplace(token.text);
  if (is_new) entry->second = {.buffer = module_.add_buffer({}), .undefined_at = &token};
  return entry->second;
}

BufferId LiteralReader::data() {
  if (tokens_.at(Kind::buffer)) return label().buffer;
  return module_.add_buffer(module_.storage.keep(bytes_of(tokens_.bytes())));
}

void LiteralReader::define_buffer() {
  const Token& token = tokens_.peek();
  Label& defined = label();
  if (std::exchange(defined.undefined_at, nullptr) == nullptr) {
    tokens_.error(token, fmt::format("buffer {} is defined twice", token.text));
  }
  Buffer& buffer = module_.buffers[defined.buffer.index()];
  buffer.out_of_line = tokens_.accept("out_of_line");
  tokens_.expect("=");
  buffer.data = module_.storage.keep(bytes_of(tokens_.bytes()));
}

void LiteralReader::finish() const {
  for (const auto& [name, label] : labels_) {
    if (label.undefined_at == nullptr) continue;
    tokens_.error(
        *label.undefined_at,
        fmt::format("buffer {} is not defined\n  hint: --print leaves weights out on a terminal; "
                    "send it to a file, or write {{noise}} for them",
                    name));
  }
}

}  // namespace shaper::text
