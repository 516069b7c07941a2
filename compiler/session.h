#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "circle_shaper/model.h"
#include "compiler/files.h"
#include "compiler/model_state.h"
#include "ir/module.h"
#include "passes/infer/inference.h"
#include "passes/target/breach.h"
#include "passes/target/target.h"

namespace shaper {

struct Cut;
class Editor;
class Sink;
enum class Purpose : uint8_t;

namespace resize {
struct Choices;
struct Resized;
}  // namespace resize

/// What stands behind a Model: the module, and its inference as far as that is up to date.
class Model::Session : public ModelState {
 public:
  class PipelineRun;
  class Transaction;

  /// `path` is for messages, and empty for a model in memory. `member` is its name in a bundle.
  Session(std::string path, const Settings& settings, std::string member = "");

  /// The model or the bundle in the source that `open` gives.
  static Model load(const std::string& path, const Settings& settings,
                    const std::function<std::unique_ptr<Source>(const Listener&)>& open);
  [[nodiscard]] std::shared_ptr<Session> copy(const Settings& settings) const;
  /// A copy that takes the place of `old` in its bundle.
  [[nodiscard]] std::shared_ptr<Session> copy_into_bundle(const Session& old) const;

  /// Runs `work`, and turns what it throws into the public errors. It fails if the model's file has
  /// changed before or during the work.
  template <class Work>
  auto guard(Work work) {
    try {
      check_source();
      if constexpr (std::is_void_v<decltype(work())>) {
        work();
        check_source();
      } else {
        auto result = work();
        check_source();
        return result;
      }
    } catch (...) {
      rethrow();
    }
  }

  /// Guards a question about the module, once its facts are up to date.
  template <class Question>
  auto ask(Question question) {
    return guard([&] { return question(inferred()); });
  }

  void read(std::unique_ptr<Source> source);
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& member() const { return member_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Listener& listener() const { return listener_; }

  /// The module as it is, for what needs no shapes.
  [[nodiscard]] const Module& module() const { return *module_; }
  [[nodiscard]] const GivenSizes& given() const { return *given_; }
  /// For a change to the given sizes, which inference can follow.
  GivenSizes& resize();
  /// For any other change, after which inference starts over.
  Module& edit();
  /// For a change that leaves the facts true.
  Module& amend();
  InferenceOptions& edit_options();

  void assume(std::string_view conditions);
  [[nodiscard]] const std::vector<Assumption>& assumptions() const { return options_.assumptions; }

  /// Brings the facts up to date.
  Inference& infer();
  /// The module, once they are.
  const Module& inferred();
  /// The module with its facts, and with all else that export needs brought in line with them.
  Module& finished();
  /// Lets `write` have the module as it is to be in a file of this format, or refuses a model that
  /// would be wrong there. What is lowered only for that file is taken back afterwards.
  void with_finished(std::optional<FileFormat> format, const std::function<void()>& write);
  void save(const std::string& path, std::optional<FileFormat> asked);
  /// These two write the module, which must be finished.
  void write(std::optional<FileFormat> format, Sink& sink) const;
  void write_binary(Format format, Sink& sink) const;

  /// For a change that renumbers the graph.
  void restructure(const std::function<void(Module&)>& change);
  /// Changes the graph in the light of its facts, which first become its stored shapes.
  void transform(const std::function<void(Module&, Inference&)>& change);
  /// Such a change by patches, which `where` judges. `keeps_tensors` is as for `Editor::finish`.
  void apply_patches(const Target& where, const std::function<void(Editor&)>& change,
                     bool keeps_tensors = false);
  /// Makes the given sizes, if there are any, the stored ones: for a change to the list of inputs.
  void settle_sizes();
  /// Call within a change that renames or drops signatures. `new_key` gives nothing for a lost one.
  void follow_signatures(
      const std::function<std::optional<std::string>(const std::string&)>& new_key);
  /// Runs a change that drops or adds signatures.
  void change_signatures(const std::function<void(Module&)>& change);
  /// The graphs of these signatures; without any, that of the selected one, if any.
  [[nodiscard]] std::vector<GraphId> graphs_of(const std::vector<std::string>& keys) const;
  /// These two return a line for each input or output that the caller must know anew.
  std::vector<std::string> cut(const Cut& cut);
  std::vector<std::string> set_types(Side side, std::string_view request,
                                     const std::vector<std::string>& keys);
  /// Joins a part to the selected entry. Removes the `pairs` that it has used; with `needs_all`,
  /// refuses any other.
  void join(const Part& part, Side side, std::vector<std::pair<std::string, std::string>>& pairs,
            bool needs_all);
  /// Likewise for just one part. Returns a line for each new input or output.
  std::vector<std::string> join(const Part& part, Side side, const Connections& connections);
  /// A line for each input and output of the selected entry, but for those in `known`.
  std::vector<std::string> port_lines(const std::vector<std::string>& known = {});
  void add_signature(const NewSignature& added);
  void set_options(const std::vector<OptionSetting>& settings);
  /// Has the graph normalise these inputs of the first subgraph. Returns a line for each.
  std::vector<std::string> take_raw_pixels(const std::vector<ValueId>& inputs);
  /// These two take the likely answers where `choices` have none, and leave those questions open.
  void resize_baked(const std::vector<InputShape>& shapes, const std::vector<std::string>& keys,
                    const resize::Choices& choices);
  void rebatch(GivenSize size, const resize::Choices& choices);
  /// Likewise, for inputs that are known by their place.
  void resize_inputs(std::map<ValueRef, std::vector<GivenSize>> wanted,
                     const resize::Choices& choices);
  [[nodiscard]] std::vector<Question> public_questions() const;
  /// Throws OpenQuestions if there are any.
  void require_answers() const;
  /// Where all that is dynamic in the inputs is a batch without a name, as Keras leaves it, makes
  /// that 1. `needer` is for the warning.
  void fix_unnamed_batch(std::string_view needer);
  /// Where new input sizes have changed what an operator does, unless that is accepted.
  std::vector<ChangedMeaning> changed_meanings();
  void keep_constants(bool keep);
  /// Runs a change that drops operators, and forgets the changed meanings of those.
  void follow_changes(const std::function<void()>& cut);
  /// The model's target if it has one, with the format that is asked for. Without a format, a
  /// model of a bundle stays in that.
  [[nodiscard]] Target target_for(std::optional<FileFormat> asked) const;
  /// Unless `are_requested`, even those that are named are optional.
  std::vector<Firings> rewrite(const Rewrites& chosen, bool are_requested = true);
  /// Returns how many it has inlined in these graphs.
  size_t inline_composites(const std::vector<GraphId>& graphs, Purpose purpose);
  std::vector<Firings> lower(const Target& where, bool only_early);
  /// The lowerings that change control flow, for before the rewrites or for after all others.
  std::vector<Firings> lower_stage(const Target& where, bool is_first);
  /// Sets the target, applies the rewrites, and lowers what the target lacks. `before_rewrites`
  /// runs once composites are inlined.
  TargetResult retarget(std::string_view name, const Rewrites& rewrites,
                        const std::function<void()>& before_rewrites);
  /// Returns the lines for the summary.
  std::vector<std::string> quantize(const Quantizing& how);
  std::optional<TargetFindings> target_findings();
  /// The plan that the model has, or else if wanted the runtime's own. Nothing for a dynamic model.
  std::optional<MemoryPlan> memory_findings(bool only_stored = true);
  /// Nothing unless the target is a microcontroller.
  std::optional<ArenaSizes> arena_findings();
  /// Without a budget, it meets the one that the model keeps.
  std::vector<std::string> plan_memory(std::optional<MemoryBudget> budget,
                                       std::optional<FileFormat> asked);
  /// A model that keeps a budget for the whole arena is one for TFLite Micro.
  void take_target_from_budget();
  void drop_budget();
  /// Plans the model again if an edit has dropped its plan, or else warns that it is lost.
  void renew_plan();
  /// Fails if the model does not run there.
  void require_fit(const Target& where);
  [[nodiscard]] bool has_fatal_obstacle(const Target& where);
  enum class IfWrong : uint8_t { go_on, refuse };
  /// Lowers what edits have put in the way of the target, for a file of this format.
  std::vector<Firings> keep_running(std::optional<FileFormat> asked, IfWrong if_wrong);
  /// Whether MediaPipe is to take the file, as a named target or as that of a .task bundle.
  [[nodiscard]] bool is_for_mediapipe(std::optional<FileFormat> asked) const;
  /// `locus` may be null.
  [[nodiscard]] Location location_of(const std::shared_ptr<const Locus>& locus) const;
  /// Counts as corrected what was so before a transformation, too.
  [[nodiscard]] Summary summary() const;

 private:
  class Keeper;
  class PartLoader;
  class Planner;
  class SizeHints;

  void change_sizes(const std::function<resize::Resized(Editor&)>& change);
  void resize_without_hints(const std::vector<InputShape>& shapes,
                            const std::vector<std::string>& keys, const resize::Choices& choices);
  /// For shapes that were refused: lines with the nearest ones that a trial has shown to work.
  std::string size_hints(const std::vector<InputShape>& shapes,
                         const std::vector<std::string>& keys, const resize::Choices& choices);
  /// The graphs that the names in a resize apply in.
  [[nodiscard]] std::vector<GraphId> resized_graphs(const std::vector<std::string>& keys) const;
  /// The model as it was read, with its facts; null if it cannot be inferred.
  [[nodiscard]] std::unique_ptr<Module> read_again() const;
  /// Finds the facts at the given sizes without a word, and without keeping the inference.
  bool tries_to_infer();
  /// Gives inputs the numbers among these sizes, and makes them the stored ones.
  void settle_input_sizes(const std::map<ValueRef, Dims>& sizes);
  void follow_described_sizes(const DescribedSizes& old, const DescribedSizes& now);

  // In mediapipe.cpp.
  void prepare_for_mediapipe();
  Breaches mediapipe_breaches();
  /// For a model of a .task bundle: refuses what edits have breached, and warns of the rest.
  void require_no_new_breach();

  TargetFindings findings_for(const Target& where);
  void check_source() const;
  void check_output_path(const std::string& path) const;
  [[noreturn]] void rethrow() const;
  [[nodiscard]] std::string with_path(std::string_view message) const;
  void forget_facts();
  /// Ends a change that was made without patches.
  void compact_edited();
  void bring_in_line();
  std::unique_ptr<Meanings> find_old_meanings();
  /// The operators that do something else at the present sizes than they did in `old`.
  std::vector<ChangedMeaning> changes_since(const Meanings& old);
  /// Those of the sizes that are given now.
  std::vector<ChangedMeaning> pending_changes();
  /// To be called before the given sizes become the stored ones, which leaves nothing to compare.
  void settle_changes();
  void require_same_meaning();
  /// Whether it was compiled for an accelerator, whose commands hold sizes and addresses.
  [[nodiscard]] bool is_precompiled() const;
  /// Stores it in each of the planned formats. The caller undoes one that fails.
  void make_plan(Format format, std::optional<MemoryBudget> budget);
  /// Has the plan, if there is one, made for the runtime of this format.
  void move_plan_to(Format format);
  void warn_of_findings();
  std::unique_ptr<Inference> infer_afresh();
  void drop_refused_assumptions();

  std::string path_;
  std::string member_;
  Settings settings_;
  Listener listener_;
  std::shared_ptr<Module> module_;  ///< Copies of the model keep it alive, for its bytes.
  std::unique_ptr<GivenSizes> given_;
  std::unique_ptr<Inference> inference_;
  bool is_current_ = false;
  std::unique_ptr<Meanings> old_meanings_;  ///< At the stored sizes. Found when first needed.
  std::optional<std::vector<ChangedMeaning>> pending_changes_;  ///< For the present facts.
  /// What the target that was last asked has against the module as it is.
  std::optional<std::pair<Target, TargetFindings>> fit_;
  std::set<std::string> warned_;
  Transaction* transaction_ = nullptr;         ///< The innermost.
  std::set<std::string> refused_assumptions_;  ///< Since the outermost began.
};

/// The rows of the lowerings that have a count.
std::vector<Firings> lowerings_fired(const std::vector<size_t>& counts);
/// Adds up the counts of equal names.
void add_firings(const std::vector<Firings>& more, std::vector<Firings>& all);

}  // namespace shaper
