// Runs each text case under tests/cases through the command. tests/cases/README.md has the syntax.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <regex>

#include "tests/support/sandbox.h"

namespace shaper::test {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Case {
  std::string name;
  std::string text;
  std::string flags;
  std::vector<std::string> expectations;
};

// NOLINTNEXTLINE(*-naming): GoogleTest's name.
void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

bool consume(std::string& line, std::string_view prefix) {
  if (!line.starts_with(prefix)) return false;
  line.erase(0, prefix.size());
  return true;
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(source_path("tests/cases"))) {
    if (entry.path().extension() != ".txt") continue;
    const size_t first = cases.size();
    for (std::string line : lines_of(read_file(entry.path()))) {
      if (consume(line, "# case "))
        cases.push_back({.name = entry.path().stem().string() + "_" + line});
      else if (cases.size() == first)
        continue;
      else if (consume(line, "# run "))
        cases.back().flags = line;
      else if (consume(line, "# expect "))
        cases.back().expectations.push_back(line);
      else
        cases.back().text += line + "\n";
    }
  }
  std::ranges::sort(cases, {}, &Case::name);
  return cases;
}

std::string matches_in(const std::string& text, const std::regex& pattern,
                       std::string_view separator) {
  std::vector<std::string> found;
  for (const std::string& line : lines_of(text)) {
    if (std::smatch match; !line.starts_with("buffer") && std::regex_search(line, match, pattern))
      found.push_back(match[1]);
  }
  return found.empty() ? "none" : fmt::format("{}", fmt::join(found, separator));
}

std::string operators_in(const std::string& printed) {
  return matches_in(printed, std::regex(R"((?:^  |= )([A-Z][A-Z0-9_]+)(?:\(| "))"), " ");
}

class Cases : public testing::TestWithParam<Case> {
 protected:
  void check(std::string expectation, const Outcome& outcome) {
    if (consume(expectation, "%")) {
      const std::string name = expectation.substr(0, expectation.find(':'));
      const std::regex definition(fmt::format(R"(["%]{}"?: (\w+\[[^\]]*\]))", name));
      EXPECT_EQ(name + ": " + matches_in(outcome.out, definition, " and "), expectation);
    } else if (consume(expectation, "operators: ")) {
      EXPECT_EQ(operators_in(outcome.out), expectation);
    } else if (consume(expectation, "requirements: ")) {
      EXPECT_EQ(
          matches_in(box.read("report.json"), std::regex(R"re("condition":"([^"]*)")re"), "; "),
          expectation);
    } else if (consume(expectation, "text: ")) {
      EXPECT_THAT(outcome.out, HasSubstr(expectation));
    } else if (consume(expectation, "no text: ")) {
      EXPECT_THAT(outcome.out, Not(HasSubstr(expectation)));
    } else if (consume(expectation, "error: ") || consume(expectation, "warning: ") ||
               consume(expectation, "said: ")) {
      EXPECT_THAT(outcome.err, HasSubstr(expectation));
    } else {
      EXPECT_EQ(expectation, "unchanged");
      EXPECT_THAT(outcome.err, Not(HasSubstr("rewrites:")));
    }
  }

  Sandbox box;
};

TEST_P(Cases, Hold) {
  const Case& c = GetParam();
  ASSERT_FALSE(c.expectations.empty());
  const auto expects = [&](std::string_view kind) {
    return std::ranges::any_of(c.expectations,
                               [&](const std::string& e) { return e.starts_with(kind); });
  };
  box.write("in.txt", c.text);
  const bool names_output = c.flags.find(" out.") != std::string::npos;
  const Outcome outcome = box.run(fmt::format("in.txt --print --report report.json {} {}", c.flags,
                                              names_output ? "" : "out.circle"));
  SCOPED_TRACE(outcome.out + outcome.err);
  ASSERT_EQ(outcome.status != 0, expects("error: "));
  if (!expects("error: ") && !expects("warning: ")) {
    EXPECT_THAT(outcome.err, Not(HasSubstr("warning: ")));
  }
  for (const std::string& expectation : c.expectations) check(expectation, outcome);
}

INSTANTIATE_TEST_SUITE_P(Text, Cases, testing::ValuesIn(all_cases()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace shaper::test
