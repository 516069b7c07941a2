#include "compiler/cli/help.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "circle_shaper/model.h"

namespace shaper::cli {
namespace {

constexpr auto unsupported_flags = std::to_array<std::string_view>({
    "--fuse_bcq",
    "--fuse_preactivation_batchnorm",
    "--generate_profile_data",
    "--make_batchnorm_gamma_positive",
    "--remove_qdq_for_mpo",
    "--replace_cw_mul_add_with_depthwise_conv",
    "--shuffle_weight_to_16x1float32",
    "--sparsify_block_map",
    "--sparsify_block_size",
    "--sparsify_format",
    "--sparsify_tensor",
    "--sparsify_traversal_order",
    "--unroll_unidirseqlstm",
});

}  // namespace

bool is_unsupported_flag(std::string_view flag) {
  return std::ranges::count(unsupported_flags, flag) > 0;
}

std::string rewrite_table() {
  std::string text =
      "# Rewrite flags\n\n`circle-shaper --list_rewrites` prints this page.\n\n"
      "| Flag | Levels | Effect |\n|---|---|---|\n";
  std::vector<RewriteInfo> rewrites = available_rewrites();
  std::ranges::sort(rewrites, {}, &RewriteInfo::name);
  for (const auto& [name, summary, in_o1, in_o2] : rewrites) {
    text += fmt::format("| `--{}` | {}{}{} | {} |\n", name, in_o1 ? "1" : "",
                        in_o1 && in_o2 ? ", " : "", in_o2 ? "2" : "", summary);
  }
  text +=
      "\n## Flags of circle2circle that are not supported yet\n\nEach is refused by name, with "
      "exit status 2.\n\n";
  for (const std::string_view flag : unsupported_flags) text += fmt::format("- `{}`\n", flag);
  return text;
}

}  // namespace shaper::cli
