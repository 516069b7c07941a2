// The order of the passes, for the command and the library alike.

#include <array>
#include <set>

#include "circle_shaper/model.h"
#include "compiler/bundles/bundle.h"
#include "compiler/edits/language.h"
#include "compiler/requests.h"
#include "ir/lookup.h"
#include "passes/interface/seams.h"

namespace shaper {
namespace {

struct PipelineRun {
  Model& model;
  const Pipeline& asked;
  /// Whether a list of shapes has names, all of which are inputs now.
  std::function<bool(const ShapeList&)> names_inputs;
  /// Runs a step with this signature selected.
  std::function<void(const std::string& key, const std::function<void()>& step)> within;
  /// Whether the steps so far may have given tensors new indices.
  std::function<bool()> has_renumbered;
  std::function<std::vector<Firings>(std::optional<FileFormat>)> keep_running;
  /// These two leave questions open, so that `require_answers` can ask them all at once.
  std::function<void(const ShapeList&)> resize;
  std::function<void(const Dimension&)> rebatch;
  std::function<void()> require_answers;
  std::function<TargetResult(const std::function<void()>& before_rewrites)> retarget;
  std::function<std::vector<std::string>(const Quantizing&)> quantize;
  std::function<std::vector<std::string>(std::optional<MemoryBudget>)> plan_memory;
  /// These two are as in Session.
  std::function<void(const Part&, Side, std::vector<PortPair>&, bool)> join;
  std::function<std::vector<std::string>(const std::vector<std::string>&)> port_lines;
  PipelineResult result{};
  bool is_normalized = false;
  std::set<const ShapeList*> shapes_given{};
};

void refuse_stale_index(const PipelineRun& run, const std::string& names) {
  if (!run.has_renumbered() || !(names.starts_with('#') || names.find(",#") != std::string::npos))
    return;
  throw UsageError("'" + names +
                   "' gives a tensor by its index, which the options before it change\n"
                   "  hint: give its name, or use a second run");
}

void note_ports(PipelineRun& run, const std::vector<std::string>& lines) {
  run.result.new_ports.insert(run.result.new_ports.end(), lines.begin(), lines.end());
}

/// For a step that is done just once.
void in_last_signature(PipelineRun& run, const std::function<void()>& step) {
  run.asked.signatures.empty() ? step() : run.within(run.asked.signatures.back(), step);
}

/// Shapes that name the model's own inputs come before a cut or a join, which may drop those. The
/// new inputs then get the sizes that follow from them.
void give_own_shapes(PipelineRun& run) {
  for (const ShapeList& shapes : run.asked.input_shapes) {
    if (!run.names_inputs(shapes)) continue;
    run.model.set_input_shapes_to(shapes.shapes);
    run.shapes_given.insert(&shapes);
  }
}

void cut_graph(PipelineRun& run) {
  const Pipeline& asked = run.asked;
  if (asked.select_operators || !asked.change_inputs.empty()) give_own_shapes(run);
  if (asked.select_operators) note_ports(run, run.model.select_operators(*asked.select_operators));
  if (!asked.change_inputs.empty() || !asked.change_outputs.empty())
    note_ports(run, run.model.cut(asked.change_inputs, asked.change_outputs));
}

void change_batch(PipelineRun& run) {
  if (run.asked.rebatch) run.rebatch(*run.asked.rebatch);
}

void join_parts(PipelineRun& run) {
  const Pipeline& asked = run.asked;
  std::vector<PortPair> pairs;
  for (const Connections& list : asked.connect)
    std::ranges::copy(list.pairs, std::back_inserter(pairs));
  size_t left = asked.prepend.size() + asked.append.size();
  if (left == 0 && !pairs.empty()) throw UsageError("--connect needs --prepend or --append");
  for (const Part& part : asked.prepend) run.join(part, Side::inputs, pairs, --left == 0);
  for (const Part& part : asked.append) run.join(part, Side::outputs, pairs, --left == 0);
}

void set_options(PipelineRun& run) {
  for (const OptionSetting& setting : run.asked.set_option) refuse_stale_index(run, setting.where);
  if (!run.asked.set_option.empty()) run.model.set_options(run.asked.set_option);
}

/// A new type makes the graph follow the normalisation, which therefore comes first. But bytes
/// that are to become another type would take it for theirs.
void normalize_input(PipelineRun& run, bool is_before_types) {
  if (!run.asked.normalize || run.is_normalized) return;
  if (is_before_types && !run.asked.input_type.empty() &&
      std::ranges::count(run.model.inputs(), "UINT8", &TensorInfo::type) > 0)
    return;
  in_last_signature(run, [&] { note_ports(run, run.model.normalize(*run.asked.normalize)); });
  run.is_normalized = true;
}

void give_sizes(PipelineRun& run) {
  Model& model = run.model;
  const Pipeline& asked = run.asked;
  for (const ShapeList& shapes : asked.input_shapes) {
    if (!run.shapes_given.contains(&shapes)) model.set_input_shapes_to(shapes.shapes);
  }
  // After the shapes, which are given by the old positions of the inputs.
  for (const auto& [input, values] : asked.freeze_input) model.freeze_input(input, values);
  if (asked.dynamic_batch_to_single_batch) model.dynamic_batch_to_single_batch();
  for (const std::string& conditions : asked.assume) model.assume(conditions);
}

/// The ports that a join brings are described once they have their sizes.
void join_and_give_sizes(PipelineRun& run) {
  const bool joins = !run.asked.prepend.empty() || !run.asked.append.empty();
  if (joins) give_own_shapes(run);
  const std::vector<std::string> before = joins ? run.port_lines({}) : std::vector<std::string>{};
  join_parts(run);
  set_options(run);
  give_sizes(run);
  if (joins) note_ports(run, run.port_lines(before));
}

void change_types(PipelineRun& run) {
  for (const std::string& type : run.asked.input_type) {
    refuse_stale_index(run, type);
    note_ports(run, run.model.set_input_type(type, run.asked.signatures));
  }
  normalize_input(run, false);
  for (const std::string& type : run.asked.output_type) {
    refuse_stale_index(run, type);
    note_ports(run, run.model.set_output_type(type, run.asked.signatures));
  }
}

void change_names(PipelineRun& run) {
  const std::vector<Renaming> renamings = all_renamings(run.asked.rename);
  for (const Renaming& renaming : renamings) refuse_stale_index(run, renaming.from);
  if (!run.asked.rename.empty()) run.model.rename_to(renamings, run.asked.signatures);
  if (run.asked.sort_by_signature) run.model.sort_by_signature();
  if (run.asked.strip) run.model.strip();
}

void quantize_layers(PipelineRun& run) {
  Quantizing how = *run.asked.quantize;
  for (const std::string& glob : how.skip) refuse_stale_index(run, glob);
  const Rewrites& rewrites = run.asked.rewrites;
  if (!how.output_format)
    how.output_format = format_for(rewrites.output_path, rewrites.output_format);
  run.result.quantized = run.quantize(how);
}

/// The tensors that rewrites and lowerings make have no ranges, so a static mode comes before them.
/// The others come after, as most of those need FLOAT32 weights.
void rewrite_quantize_and_lower(PipelineRun& run) {
  const Pipeline& asked = run.asked;
  const bool is_static = asked.quantize && needs_ranges(quantize_request_of(*asked.quantize).mode);
  const auto before_rewrites = [&] {
    if (!is_static) return;
    quantize_layers(run);
    change_types(run);
  };
  normalize_input(run, true);
  if (!is_static) change_types(run);
  if (asked.target) {
    TargetResult result = run.retarget(before_rewrites);
    run.result.fired = std::move(result.rewrites);
    run.result.lowerings = std::move(result.lowerings);
    run.result.notes = std::move(result.notes);
  } else {
    before_rewrites();
    run.result.fired = run.model.rewrite(asked.rewrites);
  }
  if (asked.quantize && !is_static) quantize_layers(run);
}

void store_sparsely(PipelineRun& run) {
  if (!run.asked.sparsify) return;
  Sparsity how = *run.asked.sparsify;
  refuse_stale_index(run, how.tensor);
  const Rewrites& rewrites = run.asked.rewrites;
  if (!how.output_format)
    how.output_format = format_for(rewrites.output_path, rewrites.output_format);
  in_last_signature(run, [&] { run.model.sparsify(how); });
}

/// Saving would do this too, but the report and the memory plan are to describe what is written.
void prepare_output(PipelineRun& run) {
  const Rewrites& rewrites = run.asked.rewrites;
  if (rewrites.output_path.empty() && !run.asked.target) return;
  add_firings(run.keep_running(format_for(rewrites.output_path, rewrites.output_format)),
              run.result.lowerings);
}

void plan_arena(PipelineRun& run) {
  const Pipeline& asked = run.asked;
  const std::optional<MemoryBudget> budget = memory_budget_of(asked);
  if (!asked.plan_memory && !budget) return;
  run.result.memory = run.plan_memory(budget);
  // On a dynamic model, a budget is only a question. This refuses the plan that was asked for too.
  if (asked.plan_memory && budget && !run.model.memory_plan()) run.plan_memory({});
}

/// Runs a step once for each signature that is asked for, or else for the selected entry.
template <void (*step)(PipelineRun&)>
void in_each_signature(PipelineRun& run) {
  if (run.asked.signatures.empty()) step(run);
  for (const std::string& key : run.asked.signatures) run.within(key, [&] { step(run); });
}

/// Each step does nothing unless it is asked for.
constexpr auto pipeline_steps = std::to_array<void (*)(PipelineRun&)>({
    [](PipelineRun& run) {
      if (run.asked.keep_constants) run.model.keep_constants();
    },
    [](PipelineRun& run) {
      if (run.asked.drop_budget) run.model.drop_budget();
    },
    [](PipelineRun& run) {
      if (run.asked.drop_metadata) run.model.drop_metadata();
    },
    // These three come before anything infers, so that they can drop an operator that does not fit.
    [](PipelineRun& run) {
      if (!run.asked.keep_signatures.empty()) run.model.keep_signatures(run.asked.keep_signatures);
    },
    [](PipelineRun& run) {
      if (run.asked.generate_profile_data) run.model.generate_profile_data();
    },
    in_each_signature<cut_graph>,
    // Constants are mended from the sizes that the model was made for.
    [](PipelineRun& run) { std::ranges::for_each(run.asked.resize, run.resize); },
    in_each_signature<change_batch>,
    [](PipelineRun& run) { run.require_answers(); },
    in_each_signature<join_and_give_sizes>,
    [](PipelineRun& run) {
      for (const NewSignature& each : run.asked.add_signature) run.model.add_signature(each);
    },
    // Before the rewrites, which store the inferred shapes.
    [](PipelineRun& run) {
      if (run.asked.check) run.result.differences = run.model.differences();
    },
    [](PipelineRun& run) {
      if (run.asked.expose_state) note_ports(run, run.model.expose_state());
    },
    rewrite_quantize_and_lower,
    // After the rewrites, one of which puts the classes last.
    [](PipelineRun& run) {
      for (const Labels& each : run.asked.labels)
        in_last_signature(run, [&] { run.model.set_labels(each); });
    },
    store_sparsely,
    prepare_output,
    // Late, so that all other options take the names that the file has.
    change_names,
    plan_arena,
    [](PipelineRun& run) {
      if (run.asked.annotate) run.model.annotate();
    },
});

}  // namespace

bool Pipeline::edits() const {
  const auto has_any = [](const auto&... lists) { return (!lists.empty() || ...); };
  return has_any(keep_signatures, change_inputs, change_outputs, resize, input_shapes, freeze_input,
                 input_type, output_type, rename, rewrites.names, replace_model, prefill, prepend,
                 append, add_signature, set_option, labels) ||
         normalize || drop_metadata || context || dynamic_context || select_operators || rebatch ||
         dynamic_batch_to_single_batch || rewrites.o1 || rewrites.o2 || target ||
         sort_by_signature || strip || annotate || generate_profile_data || sparsify ||
         plan_memory || memory_budget || arena_budget || drop_budget || expose_state || quantize;
}

void Model::replace_model(std::string_view name, const std::string& path) {
  Pipeline pipeline;
  pipeline.replace_model.emplace_back(std::string(name), path);
  compile(pipeline);
}

std::vector<std::string> Model::set_context(int64_t tokens, const std::vector<Choice>& choices) {
  Pipeline pipeline;
  pipeline.context = tokens;
  pipeline.choose = choices;
  return compile(pipeline).language;
}

std::vector<std::string> Model::set_prefill(const std::vector<int64_t>& lengths,
                                            const std::vector<Choice>& choices) {
  if (lengths.empty()) session_->guard([] { fail<BadRequest>("no prefill length is given"); });
  Pipeline pipeline;
  pipeline.prefill = lengths;
  pipeline.choose = choices;
  return compile(pipeline).language;
}

std::vector<std::string> Model::make_context_dynamic(const std::vector<Choice>& choices) {
  Pipeline pipeline;
  pipeline.dynamic_context = true;
  pipeline.choose = choices;
  return compile(pipeline).language;
}

std::vector<std::string> Model::fit_arena(uint64_t budget, std::optional<std::string> build) {
  Pipeline pipeline;
  pipeline.arena_budget = budget;
  pipeline.arena_for = std::move(build);
  return compile(pipeline).memory;
}

PipelineResult Model::compile(const Pipeline& pipeline) {
  if (pipeline.arena_budget && !pipeline.target && !session_->target) {
    Pipeline for_micro = pipeline;
    for_micro.target = "micro";
    return compile(for_micro);
  }
  // A replacement may put another session in its place.
  const std::shared_ptr<Session> at_start = session_;
  Session& session = *at_start;
  const auto names_inputs = [&](const ShapeList& list) {
    Directory& names = session.module().directory();
    return std::ranges::all_of(list.shapes, [&](const NewShape& shape) {
      return !shape.input.empty() &&
             names.named(session.entry, Directory::Among::inputs, shape.input).first;
    });
  };
  const auto within = [&](const std::string& key, const std::function<void()>& step) {
    const std::optional<std::string> selected = session.signature;
    select_signature(key);
    step();
    session.signature = selected;
    session.entry = selected ? find_signature(session.module(), *selected) : GraphId(0);
  };
  const auto resize = [&](const ShapeList& list) {
    session.guard([&] {
      session.resize_baked(input_shapes_of(list.shapes), pipeline.signatures,
                           choices_of(pipeline.choose));
    });
  };
  const auto rebatch = [&](const Dimension& batch) {
    session.guard([&] { session.rebatch(given_size_of(batch), choices_of(pipeline.choose)); });
  };
  const auto retarget = [&](const std::function<void()>& before_rewrites) {
    return session.guard(
        [&] { return session.retarget(*pipeline.target, pipeline.rewrites, before_rewrites); });
  };
  const auto plan_memory = [&](std::optional<MemoryBudget> budget) {
    const auto format = format_for(pipeline.rewrites.output_path, pipeline.rewrites.output_format);
    return session.guard(
        [&] { return session.plan_memory(budget, session.target_for(format).format()); });
  };
  const size_t restructurings = session.restructurings;
  PipelineRun run{.model = *this,
                  .asked = pipeline,
                  .names_inputs = names_inputs,
                  .within = within,
                  .has_renumbered = [&] { return session.restructurings != restructurings; },
                  .keep_running =
                      [&](std::optional<FileFormat> format) {
                        return session.guard(
                            [&] { return session.keep_running(format, Session::IfWrong::go_on); });
                      },
                  .resize = resize,
                  .rebatch = rebatch,
                  .require_answers = [&] { session.require_answers(); },
                  .retarget = retarget,
                  .quantize =
                      [&](const Quantizing& how) {
                        return session.guard([&] { return session.quantize(how); });
                      },
                  .plan_memory = plan_memory,
                  .join =
                      [&](const Part& part, Side side, std::vector<PortPair>& pairs, bool is_last) {
                        session.guard([&] { session.join(part, side, pairs, is_last); });
                      },
                  .port_lines =
                      [&](const std::vector<std::string>& known) {
                        return session.guard([&] { return session.port_lines(known); });
                      }};
  transact([&] {
    if (bundle_) {
      run.result = bundle_->compile(pipeline);
      session_ = bundle_->find(session.member()).model.session_;
      return;
    }
    session.guard([&] {
      if (pipeline.model || !pipeline.replace_model.empty())
        fail<BadRequest>("this is a plain model, not a bundle");
      // These two refuse a bad request before any work is done.
      if (pipeline.quantize) quantize_request_of(*pipeline.quantize);
      memory_budget_of(pipeline);
      if (LanguageEdit::is_asked(pipeline))
        run.result.language = LanguageEdit(session, pipeline, LanguageEdit::Output::plain).run();
    });
    for (const auto step : pipeline_steps) step(run);
    session.guard([&] { session.renew_plan(); });
    if (session.member().empty())
      warn_of_idle_choices(pipeline.choose, questions(), session.listener());
  });
  return std::move(run.result);
}

}  // namespace shaper
