#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shaper::test {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// A folder of its own in which to run the command.
class Sandbox {
 public:
  Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;
  ~Sandbox();

  [[nodiscard]] std::string path(std::string_view name) const { return folder_ / name; }
  void write(std::string_view name, std::string_view contents) const;
  [[nodiscard]] std::string read(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return exists(folder_ / name); }
  /// Sorted.
  [[nodiscard]] std::vector<std::string> files() const;

  /// Runs a shell script in the folder, with `circle-shaper` on the path.
  [[nodiscard]] Outcome shell(std::string_view script) const;
  [[nodiscard]] Outcome run(std::string_view arguments) const;
  /// Runs the command, which must succeed, and returns its standard output.
  // NOLINTNEXTLINE(*-nodiscard): it is often run for its effect.
  std::string ok(std::string_view arguments) const;

 private:
  std::filesystem::path root_;
  std::filesystem::path folder_;
};

std::string read_file(const std::filesystem::path& path);
std::filesystem::path source_path(std::string_view relative);
std::vector<std::string> lines_of(std::string_view text);

}  // namespace shaper::test
