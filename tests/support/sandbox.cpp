#include "tests/support/sandbox.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace shaper::test {

namespace fs = std::filesystem;

namespace {

/// A cross build names a folder whose `circle-shaper` starts the command in an emulator.
std::string tool_folder() {
  const char* folder = std::getenv("SHAPER_TOOL_FOLDER");
  return folder != nullptr ? folder : fs::path(SHAPER_TOOL).parent_path().string();
}

}  // namespace

Sandbox::Sandbox() {
  std::string pattern = fs::temp_directory_path() / "circle-shaper-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  root_ = pattern;
  folder_ = root_ / "work";
  create_directory(folder_);
}

Sandbox::~Sandbox() {
  std::error_code ignored;
  remove_all(root_, ignored);
}

void Sandbox::write(std::string_view name, std::string_view contents) const {
  std::ofstream(folder_ / name, std::ios::binary) << contents;
}

std::string Sandbox::read(std::string_view name) const { return read_file(folder_ / name); }

std::vector<std::string> Sandbox::files() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder_))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

Outcome Sandbox::shell(std::string_view script) const {
  std::ofstream(root_ / "script") << script;
  const std::string command =
      fmt::format(R"(cd '{}' && PATH='{}':"$PATH" bash ../script </dev/null >../out 2>../err)",
                  folder_.string(), tool_folder());
  const int status =
      std::system(command.c_str());  // NOLINT(*-command-processor): users have a shell too.
  return {.status = WEXITSTATUS(status),
          .out = read_file(root_ / "out"),
          .err = read_file(root_ / "err")};
}

Outcome Sandbox::run(std::string_view arguments) const {
  return shell(fmt::format("circle-shaper {}", arguments));
}

std::string Sandbox::ok(std::string_view arguments) const {
  const Outcome outcome = run(arguments);
  EXPECT_EQ(outcome.status, 0) << arguments << "\n" << outcome.err;
  return outcome.out;
}

std::string read_file(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

fs::path source_path(std::string_view relative) { return fs::path(SHAPER_SOURCE_DIR) / relative; }

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace shaper::test
