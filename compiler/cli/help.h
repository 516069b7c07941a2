#pragma once

#include <string>
#include <string_view>

namespace CLI {  // NOLINT(*-naming): CLI11's name.
class App;
}

namespace shaper::cli {

inline constexpr size_t help_column = 36;

inline constexpr std::string_view help_description =
    "Infers the shapes of a Circle or TFLite model, resizes and optimises it, and makes it run and "
    "fit on a target.";

inline constexpr std::string_view help_footer = R"(Examples:
  circle-shaper in.circle out.circle
  circle-shaper --input_shapes '[1,224,224,3],[1]' in.tflite out.circle
  circle-shaper --input_shapes 'ids:[batch,seq]' --report - model.tflite
  circle-shaper --resize '[1,3,320,320]' -O2 in.tflite out.tflite
  circle-shaper --target micro --arena_budget 256K in.tflite out.tflite
  circle-shaper --check --output_dir checked models/*.circle

The output's extension (.circle, .tflite, .txt) picks its format. Without an output, nothing is
written. Options may be spelled with hyphens too.

Exit status: 0 success; 1 bad model or file; 2 usage error; 3 a requested check failed.)";

/// The rewrites, in Markdown.
std::string rewrite_table();
std::string part_table();
/// What --help prints. CLI11's own layout differs between its versions.
std::string help_text(const CLI::App& app);
std::string man_page(const CLI::App& app);
/// For Bash.
std::string completion_script(const CLI::App& app);

}  // namespace shaper::cli
