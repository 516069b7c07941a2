// The order of the passes, for the command and the library alike.

#include <set>

#include "circle_shaper/model.h"
#include "compiler/bundles/bundle.h"
#include "compiler/edits/language.h"
#include "compiler/requests.h"
#include "ir/lookup.h"
#include "passes/interface/seams.h"

namespace shaper {

/// One pipeline, on a model that is no bundle. Each step does nothing unless it is asked for.
class Model::Session::PipelineRun {
 public:
  PipelineRun(Model& model, const Pipeline& asked)
      : model_(model),
        session_(*model.session_),
        asked_(asked),
        output_format_(output_format_of(asked.rewrites)),
        restructurings_(session_.restructurings) {}

  PipelineResult run() {
    check_request();
    edit_language_model();
    if (asked_.keep_constants) model_.keep_constants();
    if (asked_.drop_budget) model_.drop_budget();
    if (asked_.drop_metadata) model_.drop_metadata();
    // These three come before anything infers, so that they can drop an operator that does not fit.
    if (!asked_.keep_signatures.empty()) model_.keep_signatures(asked_.keep_signatures);
    if (asked_.generate_profile_data) model_.generate_profile_data();
    in_each_signature([&] { cut_graph(); });
    // Constants are updated from the sizes that the model was made for.
    resize_and_rebatch();
    in_each_signature([&] { join_and_give_sizes(); });
    for (const NewSignature& each : asked_.add_signature) model_.add_signature(each);
    // Before the rewrites, which store the inferred shapes.
    if (asked_.check) result_.differences = model_.differences();
    if (asked_.expose_state) note_ports(model_.expose_state());
    rewrite_quantize_and_lower();
    // After the rewrites, one of which puts the classes last.
    for (const Labels& each : asked_.labels) in_last_signature([&] { model_.set_labels(each); });
    store_sparsely();
    prepare_output();
    // Late, so that all other options take the names that the file has.
    change_names();
    plan_arena();
    if (asked_.annotate) model_.annotate();
    session_.guard([&] { session_.renew_plan(); });
    if (session_.member().empty())
      warn_of_idle_choices(asked_.choose, model_.questions(), session_.listener());
    return std::move(result_);
  }

 private:
  using Step = std::function<void()>;

  void within(const std::string& key, const Step& step) {
    const std::optional<std::string> selected = session_.signature;
    model_.select_signature(key);
    step();
    session_.signature = selected;
    session_.entry = selected ? find_signature(session_.module(), *selected) : GraphId(0);
  }

  /// Runs a step once for each signature that is asked for, or else for the selected entry.
  void in_each_signature(const Step& step) {
    if (asked_.signatures.empty()) step();
    for (const std::string& key : asked_.signatures) within(key, step);
  }

  /// For a step that is done just once.
  void in_last_signature(const Step& step) {
    asked_.signatures.empty() ? step() : within(asked_.signatures.back(), step);
  }

  void refuse_stale_index(const std::string& names) const {
    const bool has_index = names.starts_with('#') || names.find(",#") != std::string::npos;
    if (!has_index || session_.restructurings == restructurings_) return;
    throw UsageError("'" + names +
                     "' gives a tensor by its index, which the options before it change\n"
                     "  hint: give its name, or use a second run");
  }

  void note_ports(const std::vector<std::string>& lines) {
    result_.new_ports.insert(result_.new_ports.end(), lines.begin(), lines.end());
  }

  /// Refuses a bad one before any work is done.
  void check_request() {
    session_.guard([&] {
      if (asked_.model || !asked_.replace_model.empty())
        fail<BadRequest>("this is a plain model, not a bundle");
      if (asked_.quantize) is_static_ = needs_ranges(quantize_request_of(*asked_.quantize).mode);
      budget_ = memory_budget_of(asked_);
    });
  }

  void edit_language_model() {
    if (!LanguageEdit::is_asked(asked_)) return;
    result_.language = session_.guard(
        [&] { return LanguageEdit(session_, asked_, LanguageEdit::Output::plain).run(); });
  }

  /// Shapes that name the model's own inputs come before a cut or a join, which may drop those. The
  /// new inputs then get the sizes that follow from them.
  void give_own_shapes() {
    const auto names_input = [&](const NewShape& shape) {
      Directory& names = session_.module().directory();
      return !shape.input.empty() &&
             names.named(session_.entry, Directory::Among::inputs, shape.input).first;
    };
    for (const ShapeList& list : asked_.input_shapes) {
      if (!std::ranges::all_of(list.shapes, names_input)) continue;
      model_.set_input_shapes_to(list.shapes);
      shapes_given_.insert(&list);
    }
  }

  void cut_graph() {
    if (asked_.select_operators || !asked_.change_inputs.empty()) give_own_shapes();
    if (asked_.select_operators) note_ports(model_.select_operators(*asked_.select_operators));
    if (!asked_.change_inputs.empty() || !asked_.change_outputs.empty())
      note_ports(model_.cut(asked_.change_inputs, asked_.change_outputs));
  }

  /// Their questions stay open until the end, so that all are asked at once.
  void resize_and_rebatch() {
    for (const ShapeList& list : asked_.resize) {
      session_.guard([&] {
        session_.resize_baked(input_shapes_of(list.shapes), asked_.signatures,
                              choices_of(asked_.choose));
      });
    }
    in_each_signature([&] {
      if (!asked_.rebatch) return;
      session_.guard(
          [&] { session_.rebatch(given_size_of(*asked_.rebatch), choices_of(asked_.choose)); });
    });
    session_.require_answers();
  }

  void join_parts() {
    std::vector<PortPair> pairs;
    for (const Connections& list : asked_.connect)
      std::ranges::copy(list.pairs, std::back_inserter(pairs));
    size_t left = asked_.prepend.size() + asked_.append.size();
    if (left == 0 && !pairs.empty()) throw UsageError("--connect needs --prepend or --append");
    session_.guard([&] {
      for (const Part& part : asked_.prepend) session_.join(part, Side::inputs, pairs, --left == 0);
      for (const Part& part : asked_.append) session_.join(part, Side::outputs, pairs, --left == 0);
    });
  }

  void give_sizes() {
    for (const ShapeList& list : asked_.input_shapes) {
      if (!shapes_given_.contains(&list)) model_.set_input_shapes_to(list.shapes);
    }
    // After the shapes, which are given by the old positions of the inputs.
    for (const auto& [input, values] : asked_.freeze_input) model_.freeze_input(input, values);
    if (asked_.dynamic_batch_to_single_batch) model_.dynamic_batch_to_single_batch();
    for (const std::string& conditions : asked_.assume) model_.assume(conditions);
  }

  /// The ports that a join brings are described once they have their sizes.
  void join_and_give_sizes() {
    const bool joins = !asked_.prepend.empty() || !asked_.append.empty();
    std::vector<std::string> before;
    if (joins) {
      give_own_shapes();
      before = session_.guard([&] { return session_.port_lines(); });
    }
    join_parts();
    for (const OptionSetting& setting : asked_.set_option) refuse_stale_index(setting.where);
    if (!asked_.set_option.empty()) model_.set_options(asked_.set_option);
    give_sizes();
    if (joins) note_ports(session_.guard([&] { return session_.port_lines(before); }));
  }

  /// A new type makes the graph follow the normalisation, which therefore comes first. But bytes
  /// that are to become another type would take it for theirs.
  void normalize_input(bool is_before_types) {
    if (!asked_.normalize || is_normalized_) return;
    if (is_before_types && !asked_.input_type.empty() &&
        std::ranges::count(model_.inputs(), "UINT8", &TensorInfo::type) > 0)
      return;
    in_last_signature([&] { note_ports(model_.normalize(*asked_.normalize)); });
    is_normalized_ = true;
  }

  void change_types() {
    for (const std::string& type : asked_.input_type) {
      refuse_stale_index(type);
      note_ports(model_.set_input_type(type, asked_.signatures));
    }
    normalize_input(false);
    for (const std::string& type : asked_.output_type) {
      refuse_stale_index(type);
      note_ports(model_.set_output_type(type, asked_.signatures));
    }
  }

  void quantize_layers() {
    Quantizing how = *asked_.quantize;
    for (const std::string& glob : how.skip) refuse_stale_index(glob);
    if (!how.output_format) how.output_format = output_format_;
    result_.quantized = session_.guard([&] { return session_.quantize(how); });
  }

  /// The tensors that rewrites and lowerings make have no ranges, so a static mode comes before
  /// them. The others come after, as most of those need FLOAT32 weights.
  void rewrite_quantize_and_lower() {
    const auto before_rewrites = [&] {
      if (!is_static_) return;
      quantize_layers();
      change_types();
    };
    normalize_input(true);
    if (!is_static_) change_types();
    if (asked_.target) {
      TargetResult made = session_.guard(
          [&] { return session_.retarget(*asked_.target, asked_.rewrites, before_rewrites); });
      result_.fired = std::move(made.rewrites);
      result_.lowerings = std::move(made.lowerings);
      result_.notes = std::move(made.notes);
    } else {
      before_rewrites();
      result_.fired = model_.rewrite(asked_.rewrites);
    }
    if (asked_.quantize && !is_static_) quantize_layers();
  }

  void store_sparsely() {
    if (!asked_.sparsify) return;
    Sparsity how = *asked_.sparsify;
    refuse_stale_index(how.tensor);
    if (!how.output_format) how.output_format = output_format_;
    in_last_signature([&] { model_.sparsify(how); });
  }

  /// Saving would do this too, but the report and the memory plan are to describe what is written.
  void prepare_output() {
    if (asked_.rewrites.output_path.empty() && !asked_.target) return;
    session_.guard([&] {
      add_firings(session_.keep_running(output_format_, IfWrong::go_on), result_.lowerings);
    });
  }

  void change_names() {
    const std::vector<Renaming> renamings = all_renamings(asked_.rename);
    for (const Renaming& renaming : renamings) refuse_stale_index(renaming.from);
    if (!asked_.rename.empty()) model_.rename_to(renamings, asked_.signatures);
    if (asked_.sort_by_signature) model_.sort_by_signature();
    if (asked_.strip) model_.strip();
  }

  void plan_arena() {
    if (!asked_.plan_memory && !budget_) return;
    result_.memory = session_.guard([&] { return session_.plan_memory(budget_, output_format_); });
    // On a dynamic model, a budget is only a question. This refuses the plan that was asked for
    // too.
    if (asked_.plan_memory && budget_ && !model_.memory_plan())
      model_.plan_memory(std::nullopt, output_format_);
  }

  Model& model_;
  Session& session_;
  const Pipeline& asked_;
  std::optional<FileFormat> output_format_;
  size_t restructurings_;   ///< The session's, at the start.
  bool is_static_ = false;  ///< Whether it quantises in a static mode.
  std::optional<MemoryBudget> budget_;
  bool is_normalized_ = false;
  std::set<const ShapeList*> shapes_given_;
  PipelineResult result_;
};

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
  PipelineResult result;
  transact([&] {
    if (!bundle_) {
      result = Session::PipelineRun(*this, pipeline).run();
      return;
    }
    // A replacement may put another session in the place of the selected one.
    const std::string selected = session_->member();
    result = bundle_->compile(pipeline);
    session_ = bundle_->find(selected).model.session_;
  });
  return result;
}

}  // namespace shaper
