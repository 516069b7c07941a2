#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "circle_shaper/custom_rule.h"
#include "circle_shaper/error.h"
#include "circle_shaper/info.h"

namespace shaper {

struct Settings {
  /// Refuse a model whose parts disagree, instead of warning.
  bool strict = false;
  /// Keep stored sizes where the rules find none.
  bool trust_declared = false;

  /// The library prints nothing. Each of these may be left empty.
  std::function<void(std::string_view message)> on_warning;
  /// Gets a line before and after each visit of an operator.
  std::function<void(std::string_view message)> on_trace;
  /// What this throws ends the call, which then counts as failed.
  std::function<void(std::string_view stage, size_t done, size_t total)> on_progress;

  /// Map the file instead of reading it, so that weights take no memory. Every call fails once the
  /// file was written to, and see `exit_if_input_is_cut_short`. `save` to the same path is fine.
  bool map_file = false;
  /// False spares each edit its copy of the graph, but a model whose edit has failed can then only
  /// be destroyed.
  bool undo_failed_edits = true;
};

/// A new dimension: a number, a name for a dynamic one, or -1 for a dynamic one without a name.
using Dimension = std::variant<int64_t, std::string>;

struct NewShape {
  std::string input;  ///< If it is empty in all, there is one shape for each input, in order.
  std::vector<Dimension> dimensions;
};

struct Renaming {
  std::string from;  ///< A name, a glob or `#index`.
  std::string to;
};

// Each of the following is also made from the text of its option, and then throws UsageError.
// NOLINTBEGIN(*-explicit-*)

struct ShapeList {
  ShapeList(std::vector<NewShape> list) : shapes(std::move(list)) {}
  /// `[1,224,224,3],[1]` or `ids:[batch,seq]`.
  ShapeList(const std::string& text);
  ShapeList(const char* text) : ShapeList(std::string(text)) {}

  std::vector<NewShape> shapes;
};

struct FrozenInput {
  FrozenInput(std::string name, std::string literal)
      : input(std::move(name)), values(std::move(literal)) {}
  /// `size=[224,224]`.
  FrozenInput(const std::string& text);
  FrozenInput(const char* text) : FrozenInput(std::string(text)) {}

  std::string input;
  std::string values;  ///< They are read in the input's type.
};

struct RenamingList {
  RenamingList(std::vector<Renaming> list) : renamings(std::move(list)) {}
  /// `a=b,b=a`.
  RenamingList(const std::string& text);
  RenamingList(const char* text) : RenamingList(std::string(text)) {}

  std::vector<Renaming> renamings;
};

/// An answer to a Question.
struct Choice {
  Choice(std::string id, std::string name) : question(std::move(id)), answer(std::move(name)) {}
  /// `ID=ANSWER`, or `likely` for the likely answers to all others.
  Choice(const std::string& text);
  Choice(const char* text) : Choice(std::string(text)) {}

  std::string question;  ///< Empty for `likely`.
  std::string answer;
};

/// A file that takes the place of one model of a bundle.
struct Replacement {
  Replacement(std::string name, std::string file) : model(std::move(name)), path(std::move(file)) {}
  /// `NAME=FILE`.
  Replacement(const std::string& text);
  Replacement(const char* text) : Replacement(std::string(text)) {}

  std::string model;
  std::string path;
};

/// A model to join to another: a file, binary or text, or one of `shipped_parts` by its name.
struct Part {
  Part(std::string file, std::vector<FrozenInput> values)
      : path(std::move(file)), parameters(std::move(values)) {}
  /// `FILE`, or `top_k:k=2` with parameters.
  Part(const std::string& text);
  Part(const char* text) : Part(std::string(text)) {}

  std::string path;
  std::vector<FrozenInput> parameters;  ///< Those of its inputs that become constants.
  std::optional<std::string> contents;  ///< Of the file, which `path` then only names in messages.
};

/// Which output of the first of two joined models feeds which input of the second.
struct Connections {
  Connections(std::vector<std::pair<std::string, std::string>> list = {})
      : pairs(std::move(list)) {}
  /// `OUTPUT=INPUT,...`.
  Connections(const std::string& text);
  Connections(const char* text) : Connections(std::string(text)) {}

  std::vector<std::pair<std::string, std::string>> pairs;
};

struct NewSignature {
  NewSignature(std::string name, Part model) : key(std::move(name)), part(std::move(model)) {}
  /// `KEY=FILE`.
  NewSignature(const std::string& text);
  NewSignature(const char* text) : NewSignature(std::string(text)) {}

  std::string key;
  Part part;
};

struct OptionSetting {
  OptionSetting(std::string operators, std::string option, std::string literal)
      : where(std::move(operators)), name(std::move(option)), value(std::move(literal)) {}
  /// `SOFTMAX:beta=0.5`.
  OptionSetting(const std::string& text);
  OptionSetting(const char* text) : OptionSetting(std::string(text)) {}

  std::string where;  ///< A kind of operator, or a name, glob or `#index` of results.
  std::string name;
  std::string value;  ///< As in the text form.
};

/// An image input gets `(pixel - mean) / deviation`, with one of each for all channels or for each.
struct Normalizing {
  Normalizing(std::vector<float> means, std::vector<float> deviations)
      : mean(std::move(means)), deviation(std::move(deviations)) {}
  /// `127.5/127.5`, or `R,G,B/R,G,B`.
  Normalizing(const std::string& text);
  Normalizing(const char* text) : Normalizing(std::string(text)) {}

  std::vector<float> mean;
  std::vector<float> deviation;
};

struct Labels {
  Labels(std::vector<std::string> list, std::string port = "")
      : output(std::move(port)), names(std::move(list)) {}
  /// `FILE`, or `OUTPUT=FILE`.
  Labels(const std::string& text);
  Labels(const char* text) : Labels(std::string(text)) {}

  std::string output;  ///< If it is empty, the one with as many classes.
  std::string path;    ///< Of a file with a label on each line. If it is empty, `names` has them.
  std::vector<std::string> names;
};

// NOLINTEND(*-explicit-*)

/// Counts of tensors, over all subgraphs.
struct Summary {
  size_t tensors = 0;
  size_t resolved = 0;   ///< Static.
  size_t dynamic = 0;    ///< With some size that is no number, or unranked.
  size_t corrected = 0;  ///< With a stored size, rank or type that was corrected.
};

struct RewriteInfo {
  std::string_view name;  ///< Its flag, without the dashes.
  std::string_view summary;
  bool in_o1 = false;
  bool in_o2 = false;
};

enum class FileFormat : uint8_t { circle, tflite, text };

struct Rewrites {
  bool o1 = false;
  std::vector<std::string> names;
  /// Where the model is going. Its extension decides, as for `save`, which operators may be made.
  std::string output_path;
  /// As `--exp_disable_sep_transposeconv_actfunc`.
  bool fuse_transpose_conv_activation = false;
  /// Rewrites that do not run, even if a level or `names` has them.
  std::vector<std::string> left_out{};
  bool o2 = false;
  /// Overrules the extension of `output_path`.
  std::optional<FileFormat> output_format{};
};

/// As the `--sparsify_*` options. A list that is empty gets its default.
struct Sparsity {
  std::string tensor;
  std::vector<int32_t> traversal_order{};
  std::string format{};  ///< `d,s`: dense or sparse, for each dimension.
  std::vector<int32_t> block_size{};
  std::vector<int32_t> block_map{};
  std::optional<FileFormat> output_format{};
};

/// As `--quantize` and `--quantize_skip`.
struct Quantizing {
  /// `int8`, `int4`, `float16`, `static-int8` or `static-int16`.
  std::string mode;
  /// Each is `GLOB`, or `GLOB:MODE` with one of those or `float32`. The last match decides.
  std::vector<std::string> skip{};
  std::optional<FileFormat> output_format{};
};

struct Firings {
  std::string_view rewrite;
  size_t count = 0;
};

struct TargetResult {
  std::vector<Firings> rewrites;
  std::vector<Firings> lowerings;
  std::vector<std::string> notes{};  ///< What the user must know of the lowerings.
};

/// Each line names an operator, the reason, and what to try.
struct TargetFit {
  std::vector<std::string> obstacles;    ///< The model does not run while there are any.
  std::vector<std::string> left_to_cpu;  ///< By a delegate.
  size_t partitions = 0;                 ///< How many pieces a delegate runs.
  std::string target;                    ///< As it was named, or as an arena's budget implies it.
};

/// What `Model::compile` does to a model. Each field is the command's option of that name.
struct Pipeline {
  std::vector<std::string> keep_signatures;
  std::vector<std::string> signatures;
  std::optional<std::string> select_operators;
  std::vector<std::string> change_inputs;
  std::vector<std::string> change_outputs;
  std::vector<ShapeList> resize;
  std::optional<Dimension> rebatch;
  std::vector<ShapeList> input_shapes;
  bool keep_constants = false;
  std::vector<FrozenInput> freeze_input;
  bool dynamic_batch_to_single_batch = false;
  std::vector<std::string> assume;
  bool check = false;
  std::vector<std::string> input_type;
  std::vector<std::string> output_type;
  Rewrites rewrites;
  std::optional<std::string> target;
  std::vector<RenamingList> rename;
  bool sort_by_signature = false;
  bool strip = false;
  bool annotate = false;
  bool generate_profile_data = false;
  std::optional<Sparsity> sparsify;
  bool plan_memory = false;
  std::optional<uint64_t> memory_budget;
  std::vector<Choice> choose;
  std::optional<std::string> model{};
  std::vector<Replacement> replace_model{};
  std::optional<int64_t> context{};
  std::vector<int64_t> prefill{};
  bool dynamic_context = false;
  std::optional<Quantizing> quantize{};
  std::optional<uint64_t> arena_budget{};
  std::optional<std::string> arena_for{};
  bool drop_budget = false;
  bool expose_state = false;
  std::vector<Part> prepend{};
  std::vector<Part> append{};
  std::vector<Connections> connect{};
  std::vector<NewSignature> add_signature{};
  std::vector<OptionSetting> set_option{};
  std::optional<Normalizing> normalize{};
  std::vector<Labels> labels{};
  bool drop_metadata = false;

  /// Whether any option asks for a change to the model.
  [[nodiscard]] bool edits() const;
};

struct PipelineResult {
  std::vector<std::string> differences;  ///< For `check`: as they were before the rewrites.
  /// A line for each input or output that a cut, a join or a new type has changed.
  std::vector<std::string> new_ports;
  std::vector<Firings> fired;
  std::vector<Firings> lowerings;
  std::vector<PipelineResult> models;  ///< For each of `bundled_models`. The above are their sum.
  std::vector<std::string> memory;     ///< What `plan_memory` says.
  std::vector<std::string> language;   ///< The context and the prefill lengths, if they were set.
  std::vector<std::string> quantized;  ///< What `quantize` says.
  std::vector<std::string> notes;      ///< Those of `retarget`.
};

enum class ReportKind : uint8_t {
  json,     ///< For programs.
  dot,      ///< For Graphviz.
  summary,  ///< For people, on one screen.
  causes,   ///< Just the root causes of dynamic tensors, as in the summary.
  html,     ///< One page, for a browser.
  full,     ///< Every operator, and the summary with nothing left out.
};

/// A Circle or TFLite model. Every function that needs shapes infers them first, and only as far
/// as the changes since the last time reach. Functions throw Error, and never print or exit.
/// An edit that throws leaves the model as it was. Different models may be used from different
/// threads.
class Model {
 public:
  /// Reads a Circle, TFLite or text model, or a bundle; `-` is standard input.
  static Model load(const std::string& path, const Settings& settings = {});
  /// The same from memory.
  static Model from_bytes(std::string contents, const Settings& settings = {});
  /// An independent model in the same state. The two share the bytes of their weights.
  [[nodiscard]] Model copy() const;
  [[nodiscard]] Model copy(const Settings& settings) const;

  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  /// The names of the models in a .litertlm or .task bundle; none for a plain model. `compile`,
  /// `save` and `register_rule` are for the whole bundle, and all else for the selected model.
  [[nodiscard]] std::vector<std::string> bundled_models() const;
  /// At first, and after an empty name, it is the first. Once one is selected by name, `save`
  /// writes just that to a file that can hold only one.
  void select_model(std::string_view name);
  /// As `--replace_model`: checks the model in this file, and puts it into the bundle.
  void replace_model(std::string_view name, const std::string& path);

  void register_rule(const std::string& custom_operator, CustomRule rule);

  /// Calls the resizing and editing functions below in the order in which the command does. The
  /// selected signature stays so.
  PipelineResult compile(const Pipeline& pipeline);
  /// Makes the calls in `edits` one edit: if it throws, the model, or the whole bundle, is as it
  /// was. `edits` must not catch what an edit throws.
  void transact(const std::function<void()>& edits);

  // Resizing. An input is named by its tensor's name or by its name in a signature.

  /// Picks the entry that the functions below change. At first it is subgraph 0.
  void select_signature(std::string_view key);
  /// As `--input_shapes`: `[1,224,224,3],[1]` or `ids:[batch,seq]`. No constant changes, so the
  /// model is not written while there are `changed_meanings`.
  void set_input_shapes(std::string_view shapes);
  void set_input_shapes_to(const std::vector<NewShape>& shapes);
  /// -1 is dynamic.
  void set_input_shape(std::string_view input, const std::vector<int64_t>& sizes);
  /// A line for each operator that computes something else at the new input shapes.
  std::vector<std::string> changed_meanings();
  /// As `--keep_constants`: accepts those, in all models of a bundle.
  void keep_constants(bool keep = true);
  /// Says what an integer input holds in the next run. Nothing, or a new shape, takes that back.
  /// The shapes then hold for that run only, so the model cannot be saved or rewritten meanwhile.
  void set_input_values(std::string_view input, const std::optional<std::vector<int64_t>>& values);
  /// As `--assume`: `seq<=512, h%32==0`, of the selected signature's sizes. If the model
  /// refuses it, the next call that infers throws, and drops it.
  void assume(std::string_view conditions);
  [[nodiscard]] std::vector<std::string> assumptions() const;
  /// Takes back one of `assumptions`, or all. Edits that have relied on them stay.
  void retract(std::optional<std::string_view> conditions = {});
  /// For the selected signature, or if none is, for all.
  void dynamic_batch_to_single_batch();

  // Editing. These change the graph for good.

  /// Turns an input into a constant; `values` is as in `[224,224]`.
  void freeze_input(std::string_view input, std::string_view values);
  /// As `--resize`: new input shapes, and the constants that hold the old ones updated. Names apply
  /// in these signatures; without any, in the selected one, or else in all. Throws OpenQuestions
  /// for those that `choices` do not answer.
  void resize(std::string_view shapes, const std::vector<std::string>& signatures = {},
              const std::vector<Choice>& choices = {});
  void resize_to(const std::vector<NewShape>& shapes,
                 const std::vector<std::string>& signatures = {},
                 const std::vector<Choice>& choices = {});
  /// Those that resizes have raised, with the answers that were taken.
  [[nodiscard]] std::vector<Question> questions() const;
  /// A line for each constant or option that `resize` and `rebatch` have changed.
  [[nodiscard]] std::vector<std::string> size_edits() const;
  /// As `--rebatch`: a number, or a name for a dynamic batch.
  void rebatch(std::string_view batch, const std::vector<Choice>& choices = {});
  void rebatch_to(const Dimension& batch, const std::vector<Choice>& choices = {});
  /// As `--context`, `--prefill` and `--dynamic_context`, for a language model or its whole bundle.
  /// Each returns the lines that the command prints. `compile` does several in one resize.
  std::vector<std::string> set_context(int64_t tokens, const std::vector<Choice>& choices = {});
  std::vector<std::string> set_prefill(const std::vector<int64_t>& lengths,
                                       const std::vector<Choice>& choices = {});
  std::vector<std::string> make_context_dynamic(const std::vector<Choice>& choices = {});
  /// Has the JSON report stored in the model whenever that is saved.
  void annotate();
  /// Rewrites for the input sizes that the model accepts now, removes what is dead, and returns
  /// the rewrites that fired. Tensors and operators get new indices.
  std::vector<Firings> rewrite(const Rewrites& chosen);
  /// Stores ONE's tables of where each operator comes from. Later edits keep them true.
  void generate_profile_data();
  /// Stores a constant without its zeros.
  void sparsify(const Sparsity& how);
  /// As `--target`: applies the rewrites for a runtime or delegate, and lowers what that lacks.
  /// Later rewrites keep to it, and `save` refuses while the model does not run there.
  TargetResult retarget(std::string_view target, const Rewrites& rewrites = {});
  /// What is left in the way of that target; nothing without one.
  TargetFit target_fit();

  /// Quantises for the model's target. Returns the lines that the command prints; `report` has
  /// each layer.
  std::vector<std::string> quantize(const Quantizing& how);
  /// To calibrate, run the model on samples, observe these tensors, and `record` what they held.
  /// Leave out those that you cannot see each time that they are computed, as in a loop.
  std::vector<CalibrationPoint> calibration_points();
  void record(const std::vector<Observation>& observations);

  /// As `--plan_memory`, or with a budget as `--memory_budget`. Returns the lines that those print.
  /// The plan is for the runtime of `output_format`, which by default is the model's own.
  std::vector<std::string> plan_memory(std::optional<uint64_t> budget = {},
                                       std::optional<FileFormat> output_format = {});
  /// As `--arena_budget` with `--arena_for`. Returns the lines that those print.
  std::vector<std::string> fit_arena(uint64_t budget, std::optional<std::string> build = {});
  /// The model keeps its last budget of either kind, also in its file. Each later edit meets that
  /// again or is refused, until it is dropped.
  void drop_budget();

  // Surgery. A tensor is given by its name, a glob or `#index`, and an entry may list several, as
  // in `a,b`. Those that return lines describe the inputs or outputs that have changed.

  /// Makes these tensors the outputs, and drops what they do not need.
  void change_outputs(const std::vector<std::string>& tensors);
  /// As `--change_inputs` with `--change_outputs`. Either list may be empty.
  std::vector<std::string> cut(const std::vector<std::string>& inputs,
                               const std::vector<std::string>& outputs);
  /// Keeps just these operators: `3-17,20`, or the names of their results.
  std::vector<std::string> select_operators(const std::string& operators);
  /// Drops the other signatures. The first becomes subgraph 0.
  void keep_signatures(const std::vector<std::string>& keys);
  /// Each is `old=new`. `signatures`, here and below, are as for `resize`.
  void rename(const std::vector<std::string>& assignments,
              const std::vector<std::string>& signatures = {});
  void rename_to(const std::vector<Renaming>& renamings,
                 const std::vector<std::string>& signatures = {});
  /// `float32`, `int8`, `uint8` or `int16` for a quantised model, or `name:int8` for some inputs.
  /// `int32` narrows those of INT64.
  std::vector<std::string> set_input_type(std::string_view type,
                                          const std::vector<std::string>& signatures = {});
  std::vector<std::string> set_output_type(std::string_view type,
                                           const std::vector<std::string>& signatures = {});
  /// Orders the inputs and outputs by their names in the signatures, as tflite2circle does.
  void sort_by_signature();
  /// Turns the state that the model keeps between calls into inputs and outputs.
  std::vector<std::string> expose_state();
  /// Drops debug metadata, and the names of all tensors but the inputs and outputs. For the
  /// targets micro and ethos-u, a saved file then has only what their runtime reads.
  void strip();

  // Joining. The first two are for the selected signature, and return a line for each new input or
  // output. Ports are matched by `connections`, then by name, and then in order.

  std::vector<std::string> prepend(const Part& part, const Connections& connections = {});
  std::vector<std::string> append(const Part& part, const Connections& connections = {});
  /// Adds a model as another signature. Weights that this one has too are stored once.
  void add_signature(const NewSignature& signature);
  /// Sets options of operators, built-in or in a custom operator's FlexBuffer. Shapes follow.
  void set_options(const std::vector<OptionSetting>& settings);

  // Metadata: TFLITE_METADATA, and the files that are attached to the model.

  /// States how the image inputs are normalised. Returns a line for each UINT8 one that has got
  /// another scale for that.
  std::vector<std::string> normalize(const Normalizing& how);
  void set_labels(const Labels& labels);
  /// The attached files stay.
  void drop_metadata();
  /// As in the JSON report; `null` without any.
  std::string metadata();
  /// The contents of each, by its name.
  std::map<std::string, std::string> attached_files();
  /// As `--extract_files`: writes those into a folder, and returns their paths. It refuses to
  /// replace a file with other contents.
  std::vector<std::string> extract_files(const std::string& folder);

  // Queries.

  /// Brings the shapes up to date, and returns how many visits of operators that took.
  size_t infer();
  Summary summary();
  /// By its name, its name in a signature, `#index` or `#subgraph:index`.
  TensorInfo tensor(std::string_view name);
  std::vector<TensorInfo> tensors(size_t subgraph = 0);
  /// What an operator makes.
  std::vector<TensorInfo> results(size_t operator_index, size_t subgraph = 0);
  std::vector<TensorInfo> inputs();
  std::vector<TensorInfo> outputs();
  [[nodiscard]] size_t subgraph_count() const;
  std::vector<SignatureInfo> signatures();
  std::vector<OperationInfo> operators(size_t subgraph = 0);
  std::vector<RequirementInfo> requirements();
  CostInfo cost(size_t subgraph = 0);
  /// The one that `plan_memory` made or the file has, if any.
  std::optional<MemoryPlanInfo> memory_plan();
  /// Nothing unless the target is `micro` or `ethos-u`.
  std::optional<ArenaInfo> arena();
  /// Of the whole bundle. Nothing if there is no language model.
  std::optional<LanguageModelInfo> language_model();
  /// A few lines on the whole bundle: its sections, signatures, context, weights and cache.
  std::string overview();
  /// A summary keeps to `lines`, if that leaves one for each of its sections.
  std::string report(ReportKind kind, size_t lines = 40);
  std::string explain(std::string_view tensor);
  /// A line for each tensor whose stored shape or type is not the inferred one.
  std::vector<std::string> differences();

  /// As `--diff`: a few lines on how `other` differs from this model; none if it does not.
  std::vector<std::string> diff(Model& other);

  // Output.

  /// Writes the text form, piece by piece. Without its weights it cannot be read back.
  void print(const std::function<void(std::string_view)>& write, bool with_weights = true);
  /// The extension `.circle`, `.tflite` or `.txt` picks the format; otherwise it is the input's.
  /// `-` is standard output. If this fails, an old file stays as it was. For the targets micro
  /// and ethos-u, `.cc`, `.cpp` and `.h` give C++ source; see docs/microcontrollers.md.
  void save(const std::string& path);
  void save(const std::string& path, FileFormat format);
  /// The file that `save` would write; of a bundle, that of the selected model.
  std::string to_bytes(FileFormat format);
  /// The model in its `format`, or the whole bundle.
  std::string to_bytes();
  /// The binary format that the target reads, or else the input's.
  [[nodiscard]] FileFormat format() const;

 private:
  class Session;
  class Bundle;
  class LanguageEdit;
  explicit Model(std::shared_ptr<Session> session, std::unique_ptr<Bundle> bundle);

  std::shared_ptr<Session> session_;  ///< Of the selected model.
  std::unique_ptr<Bundle> bundle_;
};

std::vector<RewriteInfo> available_rewrites();

struct PartInfo {
  std::string_view name;
  std::string_view text;  ///< The model, which starts with a comment on its use.
};
std::vector<PartInfo> shipped_parts();

/// The operator table, in Markdown.
std::string operator_table();
/// What each target takes, in Markdown.
std::string target_tables();

/// If a file that is mapped shrinks in the middle of a call, the process gets a signal. This
/// installs handlers for SIGBUS and SIGSEGV that then print an error and exit with `status`.
void exit_if_input_is_cut_short(int status);

/// What the command's `--report` writes to a file of this name.
ReportKind report_kind_for(std::string_view path);

/// Breaks the lines of `text` at 120 columns, as the summary does, and indents what continues them.
std::string wrapped(std::string_view text, size_t indent);

/// Whether there is a file at `path` that is a model or a bundle, by its contents or its name.
bool holds_model(const std::string& path);

/// Writes a file as `Model::save` does: whole or not at all.
void write_file(const std::string& path, std::string_view contents);

}  // namespace shaper
