#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "ir/wire/record.h"

namespace shaper::text {

/// `x"0a1b"`.
std::string spell_hex(Bytes bytes);
bool is_printable(Bytes bytes);
std::string hex_digits(Bytes bytes);
/// Bytes as a quoted string if they are readable, and otherwise in hexadecimal.
std::string spell_bytes(Bytes bytes);

/// A name as it is if it is a plain word, and otherwise in quotes.
std::string spell_name(std::string_view name);
bool is_plain_word(std::string_view name);

/// `name=value` for each field that is not at its default, other than those in `except`.
std::vector<std::string> spell_fields(Record record,
                                      std::initializer_list<std::string_view> except = {});

/// `{a, b}`.
std::string in_braces(const std::vector<std::string>& fields);

}  // namespace shaper::text
