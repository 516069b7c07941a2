#include "compiler/cli/job.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "compiler/cli/outcome.h"
#include "compiler/cli/text.h"

namespace shaper::cli {
namespace {

bool names_stdout(std::string_view path) {
  return path == "/dev/stdout" || path == "/dev/fd/1" || path == "/proc/self/fd/1";
}

/// The end of the process frees a large graph faster than its destructors do.
void leave_to_exit(Model model) {
  [[maybe_unused]] static const Model* const volatile last = new Model(std::move(model));
}

class Run {
 public:
  Run(const Request& request, const Job& job, Console& console)
      : request_(request),
        job_(job),
        console_(console),
        model_(Model::load(job.input, settings())),
        names_(model_.bundled_models()) {}

  Status all() {
    Pipeline pipeline = request_.pipeline;
    pipeline.rewrites.output_path = job_.output;
    for_each_model([&](size_t) { select_last_signature(); });
    const PipelineResult result = compile(pipeline);
    const auto result_of = [&](size_t index) -> const PipelineResult& {
      return names_.empty() ? result : result.models[index];
    };
    for_each_model([&](size_t) { check_meaning(); });
    std::string outcome;
    for (const std::string& line : result.language) outcome += file_prefix() + line + "\n";
    std::map<size_t, Objections> objections;
    std::string objected;
    for_each_model([&](size_t index) {
      summaries_[index] = model_.summary();
      outcome += describe_outcome(model_, summaries_[index], result_of(index), prefix());
      objections[index] = describe_fit(model_.target_fit(), input_name(), fills_screen());
      objected += objections[index].refusal + objections[index].fallbacks;
    });
    if (fills_screen()) {
      outcome =
          wrapped("--full_report lists every operator, and leaves nothing out\n" + outcome, 2);
      lines_after_report_ = static_cast<size_t>(std::ranges::count(outcome + objected, '\n'));
    }
    answer();

    bool passes = equals_other_model();
    bool runs = true;
    for_each_model([&](size_t index) {
      passes &= gates_hold(result_of(index).differences, summaries_[index]);
      const auto& [refusal, fallbacks] = objections[index];
      runs &= refusal.empty();
      passes &= fallbacks.empty() || !request_.require_target;
      if (!refusal.empty()) console_.error(trimmed(refusal));
      if (fallbacks.empty()) return;
      request_.require_target ? console_.error(trimmed(fallbacks))
                              : console_.warn(trimmed(fallbacks));
    });
    if (runs && passes && !job_.output.empty()) save();
    if (wants_overview()) tell(model_.overview());
    tell(outcome);
    if (!request_.output_dir) leave_to_exit(std::move(model_));
    if (!runs) return Status::bad_model;
    return passes ? Status::done : Status::gate_failed;
  }

 private:
  [[nodiscard]] bool fills_screen() const {
    return !request_.full_report && std::ranges::count(request_.reports, "-") > 0;
  }

  [[nodiscard]] Settings settings() const {
    Console& console = console_;
    // A failure ends the job, so there is nothing to undo.
    Settings settings{.strict = request_.strict,
                      .trust_declared = request_.trust_declared,
                      .map_file = true,
                      .undo_failed_edits = false};
    settings.on_warning = [&console](std::string_view message) { console.warn(message); };
    if (request_.verbose)
      settings.on_trace = [&console](std::string_view message) { console.trace(message); };
    if (!request_.output_dir)
      settings.on_progress = [&console](auto... progress) { console.progress(progress...); };
    return settings;
  }

  /// A JSON report lists the questions of a resize that they keep from being written.
  PipelineResult compile(const Pipeline& pipeline) {
    try {
      return model_.compile(pipeline);
    } catch (const OpenQuestions&) {
      for (const std::string& path : request_.reports) {
        if (report_kind_for(path) == ReportKind::json) write_report(path);
      }
      throw;
    }
  }

  void write_report(const std::string& path) {
    const ReportKind kind = report_kind_for(path);
    const bool is_full = kind == ReportKind::summary && request_.full_report;
    const std::string text = report(is_full ? ReportKind::full : kind);
    path == "-" ? console_.result(text) : write_file(path, text);
  }

  /// For the reports. It may be another model's, and `compile` refuses one that none has.
  void select_last_signature() {
    for (const std::string& key : request_.pipeline.signatures | std::views::reverse) {
      try {
        return model_.select_signature(key);
      } catch (const UsageError&) {
        continue;
      }
    }
  }

  /// With an output, `save` refuses instead.
  void check_meaning() {
    const std::vector<std::string> changes = model_.changed_meanings();
    if (changes.empty() || !job_.output.empty()) return;
    console_.warn(fmt::format(
        "{}: the new input shapes change what {} computed, so writing the model needs --resize or "
        "--keep_constants\n  {}{}",
        input_name(), counted(changes.size(), "operator"), changes.size() > 1 ? "the first: " : "",
        changes[0]));
  }

  /// For a language model's bundle of which nothing else is asked.
  bool wants_overview() {
    const bool asks = request_.pipeline.edits() || request_.pipeline.check || request_.diff ||
                      request_.print || request_.extract_files || !request_.reports.empty() ||
                      !request_.explained.empty();
    if (asks || request_.pipeline.model || names_.empty() || !job_.output.empty()) return false;
    return job_.input.ends_with(".litertlm") || model_.language_model();
  }

  void select_picked_model() {
    if (!names_.empty()) model_.select_model(request_.pipeline.model.value_or(""));
  }

  void save() {
    select_picked_model();
    const auto format = request_.pipeline.rewrites.output_format;
    format ? model_.save(job_.output, *format) : model_.save(job_.output);
  }

  bool equals_other_model() {
    if (!request_.diff) return true;
    select_picked_model();
    Model other = Model::load(*request_.diff, settings());
    const std::vector<std::string> lines = model_.diff(other);
    for (const std::string& line : lines) tell(line + "\n");
    if (!lines.empty())
      console_.error(fmt::format("{}: --diff: {} differs", job_.input, *request_.diff));
    return lines.empty();
  }

  /// Selects each model of a bundle in turn, or just that of `--model`. A plain model counts as the
  /// only one.
  void for_each_model(const std::function<void(size_t index)>& work) {
    if (names_.empty()) work(0);
    for (size_t index = 0; index < names_.size(); ++index) {
      if (request_.pipeline.model.value_or(names_[index]) != names_[index]) continue;
      selected_ = names_[index];
      model_.select_model(selected_);
      work(index);
    }
  }

  /// A line that names the selected model of a bundle.
  [[nodiscard]] std::string heading(std::string_view comment_mark = "") const {
    return names_.empty() ? "" : fmt::format("{}Model {}\n", comment_mark, selected_);
  }

  void answer() {
    if (request_.print) {
      for_each_model([&](size_t) {
        console_.result(heading("# "));
        model_.print([&](std::string_view text) { console_.result(text); },
                     isatty(STDOUT_FILENO) == 0);
      });
    }
    for (const std::string& path : request_.reports) write_report(path);
    for (const std::string& tensor : request_.explained) explain(tensor);
    if (request_.extract_files) for_each_model([&](size_t) { extract_files(); });
  }

  /// Each of several models gets a folder of its own.
  void extract_files() {
    std::string folder = *request_.extract_files;
    if (names_.size() > 1 && !request_.pipeline.model)
      folder += "/" + replaced(selected_, "/", "_") + ".files";
    const size_t count = model_.extract_files(folder).size();
    tell(fmt::format("{}{} extracted\n", prefix(), counted(count, "attached file")));
  }

  /// The lines of each model's summary. Those of a bundle share a screen, by their sizes.
  std::map<size_t, size_t> share_screen() {
    constexpr size_t fewest = 6;
    constexpr size_t of_heading = 2;
    std::map<size_t, size_t> shares;
    size_t tensors = 0;
    for (const auto& [index, summary] : summaries_) tensors += shares[index] = summary.tensors + 1;
    const size_t screen = model_.language_model() ? 60 : 40;
    const size_t taken =
        lines_after_report_ + shares.size() * (fewest + (names_.empty() ? 0 : of_heading));
    const size_t spare = screen - std::min(screen, taken);
    for (auto& [index, share] : shares) share = fewest + spare * share / tensors;
    return shares;
  }

  std::string report(ReportKind kind) {
    std::map<size_t, size_t> lines;
    if (kind == ReportKind::summary) lines = share_screen();
    if (names_.empty() || kind == ReportKind::html) return model_.report(kind, lines[0]);
    std::string text;
    for_each_model([&](size_t index) {
      if (kind == ReportKind::json) {
        text += fmt::format("{}\"{}\": ", text.empty() ? "" : ",", selected_);
      } else {
        text += (text.empty() ? "" : "\n") + heading(kind == ReportKind::dot ? "// " : "");
      }
      text += model_.report(kind, lines[index]);
    });
    return kind == ReportKind::json ? "{\"models\": {\n" + text + "}}\n" : text;
  }

  /// In each model that has the tensor.
  void explain(const std::string& tensor) {
    std::vector<std::string> refusals;
    bool is_found = false;
    for_each_model([&](size_t) {
      try {
        console_.result(heading() + model_.explain(tensor));
        is_found = true;
      } catch (const UsageError& error) {
        refusals.emplace_back(error.what());
      }
    });
    if (!is_found) throw UsageError(refusals[0]);
  }

  /// Standard output may hold a model or a report, which nothing must follow.
  void tell(const std::string& text) {
    const bool is_taken = request_.print || job_.output == "-" || names_stdout(job_.output) ||
                          std::ranges::any_of(request_.reports, names_stdout);
    is_taken ? console_.aside(text) : console_.result(text);
  }

  [[nodiscard]] std::string file_prefix() const {
    return request_.output_dir ? job_.input + ": " : "";
  }

  [[nodiscard]] std::string prefix() const {
    return file_prefix() + (names_.empty() ? "" : selected_ + ": ");
  }

  [[nodiscard]] std::string input_name() const {
    return (job_.input == "-" ? "standard input" : job_.input) +
           (names_.empty() ? "" : ": " + selected_);
  }

  bool gates_hold(const std::vector<std::string>& differences, const Summary& summary) {
    if (!differences.empty()) {
      std::string text;
      for (const std::string& difference : differences) text += prefix() + difference + "\n";
      tell(text);
      console_.error(fmt::format("{}: --check: the stored shape is not the inferred one for {}",
                                 input_name(), counted(differences.size(), "tensor")));
    }
    const bool too_dynamic = request_.require_static && summary.dynamic > 0;
    if (too_dynamic) {
      tell(prefix() + model_.report(ReportKind::causes));
      console_.error(fmt::format("{}: --require_static: {} left dynamic", input_name(),
                                 counted(summary.dynamic, "tensor")));
    }
    return differences.empty() && !too_dynamic;
  }

  const Request& request_;
  const Job& job_;
  Console& console_;
  Model model_;
  std::vector<std::string> names_;  ///< Of the models in a bundle.
  std::string selected_;
  std::map<size_t, Summary> summaries_;  ///< Of the compiled models, by their places in `names_`.
  size_t lines_after_report_ = 0;
};

}  // namespace

Status run_job(const Request& request, const Job& job, Console& console) {
  try {
    return Run(request, job, console).all();
  } catch (const UsageError& error) {
    console.error(error.what());
    return Status::bad_usage;
  } catch (const Error& error) {
    console.error(error.what());
  } catch (const CompilerBug& bug) {
    console.error(bug.what());
  } catch (const std::exception& error) {
    console.error(fmt::format("{}: internal error: {}", job.input, error.what()));
  }
  return Status::bad_model;
}

}  // namespace shaper::cli
