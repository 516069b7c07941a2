// Sections share a screen's lines evenly, so that short ones are whole and long ones give way. One
// that is short of lines runs its rows together, if that shows more of them.

#include "exporters/reports/section_text.h"

#include <algorithm>

#include "ir/support/columns.h"

namespace shaper {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t widest_aligned = 40;
constexpr size_t wrap_indent = 4;
constexpr size_t most_detail_lines = 7;
constexpr size_t most_sentence_lines = 10;

Lines table_lines(const Section& section, size_t count) {
  const auto shown = section.rows | std::views::take(std::min(count, section.rows.size()));
  size_t width = 0;
  for (const auto& [left, right] : shown) {
    if (!right.empty() && left.size() <= widest_aligned) width = std::max(width, left.size());
  }
  Lines lines{section.title};
  for (const auto& [left, right] : shown)
    lines.push_back(right.empty() ? "  " + left : fmt::format("  {:{}}  {}", left, width, right));
  if (count < section.rows.size())
    lines.push_back(fmt::format("  and {} more", section.rows.size() - count));
  return lines;
}

Lines list_lines(const Section& section, size_t count) {
  Lines lines{section.title + ":"};
  const auto add = [&](const std::string& item) {
    if (lines.back().size() + 1 + item.size() > screen_columns) lines.emplace_back(" ");
    lines.back() += " " + item;
  };
  size_t left_out = section.rows.size();
  for (const auto& [left, right] : section.rows | std::views::take(count)) {
    add(fmt::format("{}{}{}{}", left, left.empty() || right.empty() ? "" : " ", right,
                    --left_out > 0 ? "," : ""));
  }
  if (left_out > 0) add(fmt::format("and {} more", left_out));
  return lines;
}

Lines within_columns(const Lines& lines) {
  Lines wrapped;
  for (const std::string& line : lines)
    std::ranges::move(wrap_line(line, wrap_indent), std::back_inserter(wrapped));
  return wrapped;
}

struct Excerpt {
  Lines lines;
  size_t rows = 0;
};

/// The most rows that `lay_out` gets into `most_lines`.
Excerpt longest_excerpt(const Section& section, size_t most_lines, auto lay_out) {
  Excerpt best;
  for (size_t count = 1; count <= section.rows.size(); ++count) {
    Lines lines = within_columns(lay_out(section, count));
    // The last row takes the place of "and 1 more", so one line too many is not the end.
    if (lines.size() > most_lines + 1) break;
    if (lines.size() <= most_lines) best = {std::move(lines), count};
  }
  return best;
}

Lines excerpt(const Section& section, size_t most_lines) {
  if (most_lines == 0 || section.rows.empty()) return {};
  Excerpt best;
  if (section.kind != Section::Kind::list) best = longest_excerpt(section, most_lines, table_lines);
  if (section.kind == Section::Kind::detail)
    return best.rows > 1 || best.rows == section.rows.size() ? best.lines : Lines{};
  if (section.kind != Section::Kind::sentences || best.rows == 0) {
    Excerpt list = longest_excerpt(section, most_lines, list_lines);
    if (list.rows > best.rows) best = std::move(list);
  }
  if (best.rows > 0) return best.lines;
  // Not even one row fits, as a long formula may not.
  const auto& [left, right] = section.rows[0];
  Lines lines = wrap_line(fmt::format("{}: {} {}", section.title, left, right), wrap_indent);
  lines.resize(std::min(lines.size(), most_lines));
  constexpr std::string_view mark = "...";
  std::string& last = lines.back();
  last.resize(start_of_character(last, std::min(last.size(), screen_columns - mark.size())));
  last += mark;
  return lines;
}

/// Those that a section could use of `lines`. A detail asks for none.
size_t wanted_lines(const Section& section, size_t lines) {
  using enum Section::Kind;
  if (section.kind == detail || section.rows.empty()) return 0;
  const size_t most = section.kind == sentences ? most_sentence_lines : std::max<size_t>(lines, 1);
  const Lines whole =
      section.kind == list ? list_lines(section, section.rows.size()) : table_lines(section, most);
  return std::min(most, within_columns(whole).size());
}

/// The lines that each section may take.
std::vector<size_t> share_lines(const Sections& sections, size_t lines) {
  std::vector<size_t> wanted;
  std::vector<size_t> shares;
  size_t given = 0;
  for (const Section& section : sections) {
    wanted.push_back(wanted_lines(section, lines));
    // A list says much in few lines, and is of little use in part.
    const size_t at_first =
        section.kind == Section::Kind::list ? std::max<size_t>(lines / 6, 1) : 1;
    shares.push_back(std::min(wanted.back(), at_first));
    given += shares.back();
  }
  while (given < lines && shares != wanted) {
    for (size_t i = 0; i < sections.size() && given < lines; ++i) {
      if (shares[i] == wanted[i]) continue;
      ++shares[i];
      ++given;
    }
  }
  return shares;
}

std::string joined(const Lines& lines) {
  return lines.empty() ? "" : fmt::format("{}\n", fmt::join(lines, "\n"));
}

}  // namespace

std::string as_table(const Section& section, size_t most) {
  return section.rows.empty() ? "" : joined(table_lines(section, most));
}

std::string fit_on_screen(const Sections& sections, size_t lines) {
  const std::vector<size_t> shares = share_lines(sections, lines);
  std::vector<Lines> parts;
  size_t spare = lines;
  for (size_t i = 0; i < sections.size(); ++i) {
    parts.push_back(excerpt(sections[i], shares[i]));
    spare -= std::min(spare, parts.back().size());
  }
  std::string text;
  for (size_t i = 0; i < sections.size(); ++i) {
    if (sections[i].kind == Section::Kind::detail) {
      parts[i] = excerpt(sections[i], std::min(spare, most_detail_lines));
      spare -= parts[i].size();
    }
    text += joined(parts[i]);
  }
  return text;
}

}  // namespace shaper
