#include "compiler/cli/request.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "compiler/cli/config_file.h"
#include "compiler/cli/help.h"
#include "compiler/cli/overwrites.h"

namespace shaper::cli {
namespace {

/// In the order in which CLI11 takes them. Options are declared as circle2circle spells them, and
/// taken with hyphens too.
std::vector<std::string> arguments_of(int argc, const char* const* argv) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  for (std::string& argument : arguments) {
    if (argument == "--") break;
    if (argument.starts_with("--")) argument = with_underscores(argument);
  }
  std::ranges::reverse(arguments);
  return arguments;
}

bool has_option(const std::vector<std::string>& arguments, std::string_view name) {
  return std::ranges::any_of(
      arguments, [&](std::string_view each) { return each.substr(0, each.find('=')) == name; });
}

/// CLI11 takes a leading 0 for an octal number, as C does.
std::string without_leading_zeros(std::string number) {
  while (number.size() > 1 && number[0] == '0' && number[1] >= '0' && number[1] <= '9')
    number.erase(0, 1);
  return number;
}

struct NamedFormat {
  std::string_view name;
  std::string_view extension;
  FileFormat format;
};

constexpr std::array named_formats{NamedFormat{"circle", ".circle", FileFormat::circle},
                                   NamedFormat{"tflite", ".tflite", FileFormat::tflite},
                                   NamedFormat{"text", ".txt", FileFormat::text}};

class Parser {
 public:
  Parser() {
    app_.formatter_fn(
        [](const CLI::App* app, const auto&, auto) { return help_text(*app, false); });
    app_.failure_message([](const CLI::App*, const CLI::Error& error) {
      return "error: " + std::string(error.what()) + "\n  hint: --help lists the options\n";
    });
    add_general();
    add_questions();
    add_resizing();
    add_rewrites();
    add_quantizing();
    add_targets();
    add_language_models();
    add_metadata();
    add_joining();
    add_surgery();
    add_those_of_one();
  }

  std::variant<Request, Status> parse(int argc, const char* const* argv) {
    try {
      stand_in_for(std::filesystem::path(argv[0]).filename());
      const std::vector<std::string> arguments = arguments_of(argc, argv);
      add_rewrite_flags(arguments);
      app_.parse(std::vector(arguments));
      if (normalizing_) request_.pipeline.normalize = *normalizing_;
      if (rebatch_) request_.pipeline.rebatch = *rebatch_;
      if (app_.count("--sparsify_tensor") > 0) request_.pipeline.sparsify = sparsity_;
      if (app_.count("--quantize") > 0) request_.pipeline.quantize = quantizing_;
      if (request_.require_target && !request_.pipeline.target)
        throw CLI::RequiresError("--require_target", "--target");
      if (request_.pipeline.strip && request_.pipeline.generate_profile_data)
        throw CLI::ExcludesError("--strip", "--generate_profile_data");
      const auto is_text = [](const auto& path) {
        return report_kind_for(path) == ReportKind::summary;
      };
      if (request_.full_report && std::ranges::none_of(request_.reports, is_text))
        request_.reports.emplace_back("-");
      request_.strict &= !disable_validation_;
      list_rewrites();
      if (!request_.output_dir) refuse_stray_output(request_, files_);
      add_named_files(arguments);
      request_.output_dir ? list_many_jobs() : list_one_job();
      refuse_overwrites(request_, app_.get_config_ptr()->results());
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? Status::done : Status::bad_usage;
    } catch (const UsageError& error) {
      app_.exit(CLI::ValidationError(error.what()));
      return Status::bad_usage;
    }
    return std::move(request_);
  }

 private:
  /// Called by the name of one of ONE's tools, it takes that tool's arguments and defaults.
  void stand_in_for(const std::string& tool) {
    if (tool == "tflite2circle") {
      request_.pipeline.rewrites.output_format = FileFormat::circle;
      request_.pipeline.sort_by_signature = true;
    } else if (tool == "circle-resizer") {
      for (const char* name : {"--input_path", "--output_path", "--input_shapes"})
        app_.get_option(name)->required();
    }
  }

  /// Files on the command line overrule the paths of a config file.
  void add_named_files(const std::vector<std::string>& arguments) {
    if ((has_option(arguments, "--input_path") && !files_.empty()) ||
        (has_option(arguments, "--output_path") && (files_.size() > 1 || request_.output_dir)))
      throw CLI::ValidationError("the input or the output is given twice");
    if (input_path_ && files_.empty()) files_.push_back(*input_path_);
    if (output_path_ && files_.size() == 1 && !request_.output_dir) files_.push_back(*output_path_);
  }

  void flag(const std::string& name, bool& value, std::string_view help) {
    app_.add_flag(name, value, std::string(help))->group(group_);
  }

  template <class Value>
  CLI::Option* option(const std::string& name, const std::string& takes, Value& value,
                      const std::string& help) {
    return app_.add_option(name, value, help)
        ->option_text(takes)
        ->allow_extra_args(false)
        ->group(group_);
  }

  /// One value each time it is given. As a vector, a recent CLI11 would split `[1,2]` in two.
  template <std::constructible_from<std::string> Value>
  CLI::Option* option(const std::string& name, const std::string& takes, std::vector<Value>& values,
                      const std::string& help) {
    CLI::callback_t keep = [&values](const CLI::results_t& given) {
      values.assign(given.begin(), given.end());
      return true;
    };
    return app_.add_option(name, std::move(keep), help)
        ->expected(1)
        ->take_all()
        ->option_text(takes)
        ->group(group_);
  }

  CLI::Option* table_flag(const std::string& name, const std::function<std::string()>& table,
                          const std::string& help) {
    const auto print = [table] {
      std::cout << table();
      throw CLI::Success();
    };
    return app_.add_flag_callback(name, print, help)->configurable(false)->group(group_);
  }

  void add_general() {
    group_ = "Files and general options";
    app_.option_defaults()->group(group_);
    app_.get_help_ptr()->group(group_);
    app_.add_option("files", files_);
    table_flag(
        "--help_all", [this] { return help_text(app_, true); },
        "Also list the rarer flags of ONE's tools, and one for each rewrite");
    app_.set_version_flag("--version", "circle-shaper " SHAPER_VERSION);
    app_.set_config("--config", "", "Read options from name = value lines, or from a .cfg of onecc")
        ->option_text("FILE");
    app_.config_formatter(config_reader(app_));
    app_.allow_config_extras(CLI::config_extras_mode::error);
    const auto set_format = [this](const std::string& name) {
      const auto* found = std::ranges::find(named_formats, name, &NamedFormat::name);
      if (found == named_formats.end())
        throw CLI::ValidationError("--output_format takes circle, tflite or text");
      request_.pipeline.rewrites.output_format = found->format;
    };
    app_.add_option_function<std::string>("--output_format", set_format,
                                          "circle, tflite or text, whatever the output's name")
        ->option_text("FORMAT");
    option("--output_dir", "DIR", request_.output_dir,
           "Take all files as inputs, and write each into this folder under its own name");
    option("--jobs", "N", request_.parallel_jobs,
           "Compile this many models at once; by default one per core")
        ->transform(without_leading_zeros)
        ->check(CLI::Range(1, 1024));
    flag("--strict", request_.strict,
         "Reject an inconsistent model, such as a RESHAPE whose operand and option differ");
    flag("--trust_declared", request_.trust_declared,
         "Keep stored dimensions that cannot be inferred");
    flag("-V,--verbose", request_.verbose, "Trace shape inference and each rewrite");
    flag("--mute_warnings", request_.mute_warnings, "Print no warnings");
    table_flag("--list_operators", operator_table, "Print the table of operators");
    table_flag("--print_man_page", [this] { return man_page(app_); }, "")->group("");
    table_flag("--print_completion", [this] { return completion_script(app_); }, "")->group("");
  }

  void add_resizing() {
    group_ = "Resizing";
    option(
        "--resize", "SHAPES", request_.pipeline.resize,
        "Set new input shapes, and update the constants that depend on them; names may be globs");
    option("--choose", "ID=ANSWER", request_.pipeline.choose,
           "Answer a question of --resize; 'likely' takes the likely answer to all others");
    option("--input_shapes", "SHAPES", request_.pipeline.input_shapes,
           "'[1,224,224,3],[1]', or by name 'ids:[batch,seq]'; ?, None or -1 is dynamic");
    flag(
        "--keep_constants", request_.pipeline.keep_constants,
        "Write the model even if --input_shapes changes what it computes, as LiteRT's resize does");
    option("--signature", "KEY", request_.pipeline.signatures,
           "The signature to change; by default the first, and for --resize all");
    option("--assume", "CONDITIONS", request_.pipeline.assume,
           "Constraints on the input dimensions: 'seq<=512, h%32==0'");
    option("--freeze_input", "NAME=VALUES", request_.pipeline.freeze_input,
           "Turn an input into a constant: 'size=[224,224]'");
    option("--rebatch", "N", rebatch_,
           "Change a fixed batch size to N, or give a name for a dynamic one");
  }

  void add_language_models() {
    group_ = "Language models and bundles";
    Pipeline& asked = request_.pipeline;
    option("--context", "N", asked.context, "Make the caches and masks hold this many tokens")
        ->transform(without_leading_zeros);
    option("--prefill", "LIST", asked.prefill,
           "Leave prefill signatures of exactly these lengths: '8,32,128'")
        ->delimiter(',')
        ->transform(without_leading_zeros);
    flag("--dynamic_context", asked.dynamic_context,
         "Let the cache grow with the chat, which makes short ones faster on the CPU");
    option(
        "--model", "NAME", asked.model,
        "The model of a bundle that all other options are for; an output such as x.tflite gets it");
    option("--replace_model", "NAME=FILE", asked.replace_model,
           "Check a model, put it into the bundle, and update the metadata");
  }

  void add_surgery() {
    group_ = "Surgery, by name, glob or #index";
    Pipeline& asked = request_.pipeline;
    option("--change_outputs", "NAMES", asked.change_outputs,
           "Make these tensors the outputs: 'a,b'");
    option("--change_inputs", "NAMES", asked.change_inputs, "Make these tensors the inputs");
    option("--select_operators", "LIST", asked.select_operators,
           "Keep just these operators: '3-17,20'");
    option("--keep_signatures", "KEYS", asked.keep_signatures,
           "Drop the other signatures; the first becomes subgraph 0");
    option("--input_type", "TYPE", asked.input_type,
           "float32, int8, uint8 or int16 if quantised, int32 for INT64; NAME:TYPE for one input");
    option("--output_type", "TYPE", asked.output_type, "The same for its outputs");
    option("--rename", "OLD=NEW", asked.rename,
           "Rename a tensor, an input or output, or a signature");
    option("--set_option", "WHERE:NAME=VALUE", asked.set_option,
           "Set an option of the operators of a kind, or with a result's name: 'SOFTMAX:beta=0.5'");
    flag("--expose_state", asked.expose_state, "Turn the model's state into inputs and outputs");
    flag("--strip", asked.strip,
         "Drop inner names and debug metadata; for a microcontroller, all that its runtime does "
         "not read");
  }

  void add_joining() {
    group_ = "Joining";
    Pipeline& asked = request_.pipeline;
    option("--prepend", "FILE", asked.prepend,
           "Put another model in front, or a part by its name: 'camera:mean=127.5,std=127.5'");
    option("--append", "FILE", asked.append, "Put one behind: softmax, 'top_k:k=2'");
    option("--connect", "OUTPUT=INPUT", asked.connect,
           "Pair these ports; the others are paired by name, and then in order");
    option("--add_signature", "KEY=FILE", asked.add_signature,
           "Add another model as a signature, and store equal weights once");
    table_flag("--list_parts", part_table, "Print the table of parts");
  }

  void add_metadata() {
    group_ = "Metadata";
    Pipeline& asked = request_.pipeline;
    option("--normalize", "MEAN/STD", normalizing_,
           "State how the image is normalised: 127.5/127.5, or R,G,B/R,G,B");
    option("--labels", "FILE", asked.labels,
           "Attach a file with a label on each line; OUTPUT=FILE for one of several outputs");
    option("--extract_files", "DIR", request_.extract_files,
           "Write the attached files into this folder");
    flag("--drop_metadata", asked.drop_metadata, "Drop TFLITE_METADATA; the attached files stay");
  }

  void add_questions() {
    group_ = "Reports and checks";
    option(
        "--report", "FILE", request_.reports,
        "- for a summary on one screen, FILE.html for a page, FILE.json or FILE.dot for programs");
    flag("--full_report", request_.full_report,
         "Have the summary list every operator, and leave nothing out");
    flag("--print", request_.print, "Print the model as text");
    option("--explain", "TENSOR", request_.explained,
           "Explain where a tensor's dynamic dimensions come from");
    flag("--annotate", request_.pipeline.annotate,
         "Store the JSON report in the model, which keeps the names of dimensions");
    flag("--check", request_.pipeline.check,
         "Exit 3 if the stored shapes are not the inferred ones");
    option("--diff", "OTHER", request_.diff,
           "Say how another model differs from this one, and exit 3 if it does");
    flag("--require_static", request_.require_static, "Exit 3 if any tensor stays dynamic");
  }

  void add_quantizing() {
    group_ = "Quantising";
    CLI::Option* mode =
        option("--quantize", "MODE", quantizing_.mode,
               "int8, int4 or float16 weights; static-int8 or static-int16 for a calibrated model");
    option("--quantize_skip", "GLOB[:MODE]", quantizing_.skip,
           "Leave the layers whose result or weights have this name, or give them another mode")
        ->needs(mode);
  }

  void add_targets() {
    group_ = "Targets";
    option("--target", "NAME", request_.pipeline.target,
           "Make it run on litert, litert:2.14, gpu, litert-lm, mediapipe, micro, ethos-u, onert "
           "or luci");
    flag("--require_target", request_.require_target,
         "Exit 3 if a delegate leaves operators to the CPU");
    flag("--plan_memory", request_.pipeline.plan_memory,
         "Order the operators and place the tensors for the smallest arena");
    budget_option("--arena_budget", request_.pipeline.arena_budget,
                  "Fit the model into a TFLite Micro arena of this size, such as 256K");
    option("--arena_for", "BUILD", request_.pipeline.arena_for,
           "The build whose arena must fit: host64, arm32, cmsis_nn (by default all three) or "
           "cmsis_nn_any");
    budget_option("--memory_budget", request_.pipeline.memory_budget,
                  "Bound only the tensors; for a dynamic model, find the largest size that fits");
    flag("--drop_budget", request_.pipeline.drop_budget,
         "Drop the budget that the model keeps, which edits must otherwise meet");
    table_flag("--list_targets", target_tables, "Print what each target supports");
  }

  void budget_option(const std::string& name, std::optional<uint64_t>& bytes,
                     const std::string& help) {
    option(name, "BYTES", bytes, help)
        ->transform(CLI::AsSizeValue(false))
        ->transform(without_leading_zeros)  // The last one runs first.
        ->check(CLI::Range(uint64_t{1}, uint64_t{1} << 60U).description(""));
  }

  void add_rewrites() {
    group_ = "Optimising";
    Rewrites& rewrites = request_.pipeline.rewrites;
    const auto set_level = [&rewrites](int level) {
      rewrites.o1 = level == 1;
      rewrites.o2 = level == 2;
    };
    app_.add_option_function<int>(
            "-O", set_level,
            "2 for a smaller and faster model, 1 for circle2circle's set of rewrites")
        ->check(CLI::Range(0, 2))
        ->option_text("LEVEL")
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->group(group_);
    table_flag("--list_rewrites", rewrite_table, "Print the table of rewrites; each is a flag too");
  }

  void add_those_of_one() {
    group_ = group_of_one;
    Pipeline& asked = request_.pipeline;
    option("--input_path", "FILE", input_path_, "The input, as ONE's tools name it");
    option("--output_path", "FILE", output_path_, "The output, likewise");
    flag("--disable_validation", disable_validation_,
         "Only warn about an inconsistent model, even with --strict");
    flag("--dynamic_batch_to_single_batch", asked.dynamic_batch_to_single_batch,
         "Set each input's first dimension to 1 where it is dynamic");
    flag("--sort_by_signature", asked.sort_by_signature,
         "Order inputs and outputs by their signature names, as tflite2circle does");
    flag("--generate_profile_data", asked.generate_profile_data,
         "Store which operators of the input each operator comes from");
    flag("--exp_disable_sep_transposeconv_actfunc", asked.rewrites.fuse_transpose_conv_activation,
         "Let TRANSPOSE_CONV keep a fused activation");
    add_sparsity();
    flag("--O1", asked.rewrites.o1, "The same as -O1");
    flag("--O2", asked.rewrites.o2, "The same as -O2");
  }

  /// CLI11 compares each new option with all others, which for every rewrite would take longer than
  /// a small model does. So only those are added that can be needed.
  void add_rewrite_flags(const std::vector<std::string>& arguments) {
    const bool needs_all =
        has_option(arguments, "--config") || has_option(arguments, "--print_completion");
    group_ = "";  // They are listed from their own table.
    for (const RewriteInfo& rewrite : available_rewrites()) {
      const std::string name(rewrite.name);
      if (needs_all || has_option(arguments, "--" + name))
        flag("--" + name, rewrite_flags_[name], "");
    }
  }

  void add_sparsity() {
    CLI::Option* tensor = option("--sparsify_tensor", "NAME", sparsity_.tensor,
                                 "Store this constant without its zeros");
    option("--sparsify_format", "LIST", sparsity_.format,
           "d for each dense dimension and s for each sparse one: 'd,s'")
        ->needs(tensor);
    const auto numbers = [&](const char* name, std::vector<int32_t>& list, const char* help) {
      option(name, "LIST", list, help)
          ->delimiter(',')
          ->transform(without_leading_zeros)
          ->needs(tensor);
    };
    numbers("--sparsify_block_size", sparsity_.block_size, "The size of its blocks: '16,1'");
    numbers("--sparsify_block_map", sparsity_.block_map, "The dimensions that they lie along");
    numbers("--sparsify_traversal_order", sparsity_.traversal_order,
            "The order in which dimensions are stored, those of the blocks last");
  }

  void list_rewrites() {
    Rewrites& rewrites = request_.pipeline.rewrites;
    for (const auto& [name, is_on] : rewrite_flags_) {
      if (app_.count("--" + name) > 0) (is_on ? rewrites.names : rewrites.left_out).push_back(name);
    }
  }

  void list_one_job() {
    if (files_.empty()) throw CLI::ValidationError("no input is given");
    if (files_.size() > 2)
      throw CLI::ValidationError(
          "there is one input and one output; for several inputs, use --output_dir");
    request_.jobs.push_back({.input = files_[0], .output = files_.size() > 1 ? files_[1] : ""});
    const bool prints = request_.print || !request_.explained.empty() ||
                        std::ranges::count(request_.reports, "-") > 0;
    if (prints && request_.jobs[0].output == "-")
      throw CLI::ValidationError("the model and a report cannot both go to standard output");
  }

  void list_many_jobs() {
    if (files_.empty()) throw CLI::ValidationError("no input is given");
    if (request_.print || !request_.explained.empty() || !request_.reports.empty() ||
        request_.extract_files) {
      throw CLI::ValidationError(
          "--print, --report, --explain and --extract_files take one model, not --output_dir");
    }
    std::set<std::filesystem::path> names;
    for (const std::string& file : files_) {
      auto name = std::filesystem::path(file).filename();
      if (const auto format = request_.pipeline.rewrites.output_format)
        name.replace_extension(
            std::ranges::find(named_formats, format, &NamedFormat::format)->extension);
      if (file == "-")
        throw CLI::ValidationError("standard input has no name to write it under in --output_dir");
      if (!name.empty() && !names.insert(name).second)
        throw CLI::ValidationError("two inputs are named " + name.string() +
                                   ", and would overwrite each other");
      request_.jobs.push_back({.input = file, .output = *request_.output_dir / name});
    }
  }

  CLI::App app_{"", "circle-shaper"};
  Request request_;
  std::vector<std::string> files_;
  std::optional<std::string> input_path_;
  std::optional<std::string> output_path_;
  std::optional<std::string> rebatch_;
  std::optional<std::string> normalizing_;
  Sparsity sparsity_;
  Quantizing quantizing_;
  std::map<std::string, bool> rewrite_flags_;
  bool disable_validation_ = false;
  std::string group_;
};

}  // namespace

std::variant<Request, Status> parse_command_line(int argc, const char* const* argv) {
  return Parser().parse(argc, argv);
}

}  // namespace shaper::cli
