#include "passes/edit/runtime_version.h"

#include <algorithm>
#include <charconv>

#include "passes/metadata/entries.h"
#include "passes/target/releases.h"

namespace shaper {
namespace {

constexpr std::string_view runtime_version_name = "min_runtime_version";
/// The converter pads the text with zeros to this size.
constexpr size_t runtime_version_bytes = 16;

/// Nothing unless the text starts like `2.3`.
std::optional<Release> parse_release(std::string_view text) {
  Release release;
  const auto [dot, error] = std::from_chars(text.data(), text.data() + text.size(), release.series);
  const char* end = text.data() + text.size();
  if (error != std::errc{} || dot == end || *dot != '.') return std::nullopt;
  if (std::from_chars(dot + 1, end, release.number).ec != std::errc{}) return std::nullopt;
  return release;
}

}  // namespace

void raise_runtime_version(Module& module) {
  const Metadata* entry = module.find_metadata(runtime_version_name);
  const auto stated =
      entry == nullptr ? std::nullopt : parse_release(as_text(module.data(entry->buffer)));
  if (!stated) return;
  Release needed = *stated;
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes()) {
      if (!node.erased) needed = std::max(needed, first_release(node.code, node.version));
    }
  }
  if (needed == *stated) return;
  std::string text = fmt::format("{}.{}.0", needed.series, needed.number);
  text.resize(runtime_version_bytes);
  set_metadata(module, runtime_version_name, module.storage.keep(bytes_of(text)));
}

}  // namespace shaper
