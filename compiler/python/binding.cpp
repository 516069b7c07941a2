// The public headers as they are, for the package circle_shaper, which adds locks and Python's
// manners. Each call releases the GIL, and takes it back only for the handlers of signals.

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <utility>

#include "circle_shaper/model.h"
#include "compiler/python/strings.h"

namespace shaper {
namespace {

namespace nb = nanobind;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

/// What a model has said since Python last looked.
struct Messages {
  std::vector<std::string> warnings;
  std::vector<std::string> traces;
  bool is_in_handler = false;  ///< The model is halfway through a call then.
};

/// Runs Python's handlers of signals now and then, and at the end of each stage. What they raise,
/// such as KeyboardInterrupt, ends the call.
class SignalCheck {
 public:
  explicit SignalCheck(std::shared_ptr<Messages> messages) : messages_(std::move(messages)) {}

  void operator()(std::string_view /*stage*/, size_t done, size_t total) {
    if (PyThread_get_thread_ident() != main_thread_) return;
    const auto now = std::chrono::steady_clock::now();
    if (done < total && now < next_) return;
    next_ = now + interval;
    const nb::gil_scoped_acquire locked;
    messages_->is_in_handler = true;
    const bool has_raised = PyErr_CheckSignals() != 0;
    messages_->is_in_handler = false;
    if (has_raised) throw nb::python_error();
  }

 private:
  /// Taking the GIL from a busy thread takes 5 ms.
  static constexpr std::chrono::milliseconds interval{100};

  std::shared_ptr<Messages> messages_;
  /// No other runs handlers.
  unsigned long main_thread_ = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  std::chrono::steady_clock::time_point next_;
};

Settings settings_for(const std::shared_ptr<Messages>& messages, bool strict, bool trust_declared,
                      bool trace, bool map_file) {
  Settings settings{.strict = strict,
                    .trust_declared = trust_declared,
                    .on_progress = SignalCheck(messages),
                    .map_file = map_file};
  settings.on_warning = [messages](std::string_view text) {
    messages->warnings.emplace_back(text);
  };
  if (trace)
    settings.on_trace = [messages](std::string_view text) { messages->traces.emplace_back(text); };
  return settings;
}

template <class... Arguments>
void set_error(const char* type, const Arguments&... arguments) {
  const nb::object error = nb::module_::import_("circle_shaper._errors").attr(type)(arguments...);
  PyErr_SetObject(error.type().ptr(), error.ptr());
}

template <class... More>
void set_located_error(const char* type, const Error& error, const More&... more) {
  const Location at = error.location();
  set_error(type, std::string(error.what()), at.model, at.subgraph, at.operator_index,
            at.operator_kind, at.tensor_index, at.tensor_name, more...);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const UsageError& error) {
    set_located_error("UsageError", error);
  } catch (const OpenQuestions& error) {
    set_located_error("OpenQuestions", error, error.questions());
  } catch (const Error& error) {
    set_located_error("ModelError", error);
  } catch (const CompilerBug& bug) {
    set_error("CompilerBug", std::string(bug.what()));
  }
}

std::string text_in(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// For a pipeline with one part. This comes last, as each step of building that copies the part.
void set_part_contents(Pipeline& pipeline, const nb::bytes& file) {
  for (Part& part : pipeline.prepend) part.contents = text_in(file);
  for (Part& part : pipeline.append) part.contents = text_in(file);
  for (NewSignature& added : pipeline.add_signature) added.part.contents = text_in(file);
}

// A field under its own name.
#define FIELD(type, name) def_rw(#name, &type::name)
#define RESULT(type, name) def_ro(#name, &type::name)
#define METHOD(name) def(#name, &Model::name, Unlocked())

void bind_requests(nb::module_& module) {
  nb::enum_<FileFormat>(module, "FileFormat")
      .value("circle", FileFormat::circle)
      .value("tflite", FileFormat::tflite)
      .value("text", FileFormat::text);
  nb::enum_<ReportKind>(module, "ReportKind")
      .value("json", ReportKind::json)
      .value("dot", ReportKind::dot)
      .value("summary", ReportKind::summary)
      .value("causes", ReportKind::causes)
      .value("html", ReportKind::html)
      .value("full", ReportKind::full);
  nb::class_<NewShape>(module, "NewShape").def(nb::init<std::string, std::vector<Dimension>>());
  nb::class_<ShapeList>(module, "ShapeList").def(nb::init<std::vector<NewShape>>());
  nb::class_<FrozenInput>(module, "FrozenInput").def(nb::init<std::string, std::string>());
  nb::class_<Choice>(module, "Choice").def(nb::init<std::string>());
  nb::class_<Replacement>(module, "Replacement")
      .def("__init__", [](Replacement* place, std::string name, const nb::bytes& path) {
        new (place) Replacement(std::move(name), text_in(path));
      });
  nb::class_<Part>(module, "Part")
      .def("__init__", [](Part* place, const nb::bytes& text) { new (place) Part(text_in(text)); })
      .FIELD(Part, parameters);
  nb::class_<Connections>(module, "Connections")
      .def(nb::init<std::vector<std::pair<std::string, std::string>>>());
  nb::class_<NewSignature>(module, "NewSignature").def(nb::init<std::string, Part>());
  nb::class_<OptionSetting>(module, "OptionSetting")
      .def(nb::init<std::string, std::string, std::string>());
  nb::class_<Normalizing>(module, "Normalizing")
      .def(nb::init<std::vector<float>, std::vector<float>>());
  nb::class_<Labels>(module, "Labels")
      .def(nb::init<std::vector<std::string>, std::string>())
      .def("set_path", [](Labels& labels, const nb::bytes& path) { labels.path = text_in(path); });
  nb::class_<Renaming>(module, "Renaming").def(nb::init<std::string, std::string>());
  nb::class_<RenamingList>(module, "RenamingList").def(nb::init<std::vector<Renaming>>());
  nb::class_<Rewrites>(module, "Rewrites")
      .def(nb::init<>())
      .FIELD(Rewrites, o1)
      .FIELD(Rewrites, o2)
      .FIELD(Rewrites, names)
      .FIELD(Rewrites, left_out)
      .FIELD(Rewrites, fuse_transpose_conv_activation)
      .FIELD(Rewrites, output_format);
  nb::class_<Sparsity>(module, "Sparsity")
      .def(nb::init<>())
      .FIELD(Sparsity, tensor)
      .FIELD(Sparsity, traversal_order)
      .FIELD(Sparsity, format)
      .FIELD(Sparsity, block_size)
      .FIELD(Sparsity, block_map);
  nb::class_<Quantizing>(module, "Quantizing")
      .def(nb::init<std::string, std::vector<std::string>>());
  nb::class_<Observation>(module, "Observation")
      .def(nb::init<size_t, size_t, float, float, std::vector<float>, std::vector<float>, float,
                    float>());
  nb::class_<Pipeline>(module, "Pipeline")
      .def(nb::init<>())
      .FIELD(Pipeline, keep_signatures)
      .FIELD(Pipeline, signatures)
      .FIELD(Pipeline, select_operators)
      .FIELD(Pipeline, change_inputs)
      .FIELD(Pipeline, change_outputs)
      .FIELD(Pipeline, resize)
      .FIELD(Pipeline, choose)
      .FIELD(Pipeline, rebatch)
      .FIELD(Pipeline, input_shapes)
      .FIELD(Pipeline, freeze_input)
      .FIELD(Pipeline, dynamic_batch_to_single_batch)
      .FIELD(Pipeline, assume)
      .FIELD(Pipeline, check)
      .FIELD(Pipeline, input_type)
      .FIELD(Pipeline, output_type)
      .FIELD(Pipeline, rewrites)
      .FIELD(Pipeline, target)
      .FIELD(Pipeline, rename)
      .FIELD(Pipeline, sort_by_signature)
      .FIELD(Pipeline, strip)
      .FIELD(Pipeline, annotate)
      .FIELD(Pipeline, generate_profile_data)
      .FIELD(Pipeline, sparsify)
      .FIELD(Pipeline, quantize)
      .FIELD(Pipeline, plan_memory)
      .FIELD(Pipeline, memory_budget)
      .FIELD(Pipeline, arena_budget)
      .FIELD(Pipeline, arena_for)
      .FIELD(Pipeline, drop_budget)
      .FIELD(Pipeline, expose_state)
      .FIELD(Pipeline, model)
      .FIELD(Pipeline, replace_model)
      .FIELD(Pipeline, context)
      .FIELD(Pipeline, prefill)
      .FIELD(Pipeline, dynamic_context)
      .FIELD(Pipeline, prepend)
      .FIELD(Pipeline, append)
      .FIELD(Pipeline, connect)
      .FIELD(Pipeline, add_signature)
      .def("set_part_contents", set_part_contents)
      .FIELD(Pipeline, set_option)
      .FIELD(Pipeline, normalize)
      .FIELD(Pipeline, labels)
      .FIELD(Pipeline, drop_metadata);
}

void bind_results(nb::module_& module) {
  nb::class_<Location>(module, "Location")
      .RESULT(Location, subgraph)
      .RESULT(Location, operator_index)
      .RESULT(Location, operator_kind);
  nb::class_<Question::Answer>(module, "Answer")
      .RESULT(Question::Answer, name)
      .RESULT(Question::Answer, meaning);
  nb::class_<Question>(module, "Question")
      .RESULT(Question, id)
      .RESULT(Question, text)
      .RESULT(Question, operators)
      .RESULT(Question, answers)
      .RESULT(Question, answer)
      .RESULT(Question, is_assumed);
  nb::class_<Size>(module, "Size").RESULT(Size, number).RESULT(Size, formula);
  nb::class_<TensorInfo>(module, "TensorInfo")
      .RESULT(TensorInfo, subgraph)
      .RESULT(TensorInfo, index)
      .RESULT(TensorInfo, name)
      .RESULT(TensorInfo, type)
      .RESULT(TensorInfo, shape)
      .RESULT(TensorInfo, scales)
      .RESULT(TensorInfo, zero_points);
  nb::class_<CostInfo>(module, "CostInfo")
      .RESULT(CostInfo, macs)
      .RESULT(CostInfo, weight_bytes)
      .RESULT(CostInfo, peak_bytes);
  nb::class_<OperationInfo>(module, "OperationInfo")
      .RESULT(OperationInfo, subgraph)
      .RESULT(OperationInfo, index)
      .RESULT(OperationInfo, kind)
      .RESULT(OperationInfo, custom_name)
      .RESULT(OperationInfo, version)
      .RESULT(OperationInfo, inputs)
      .RESULT(OperationInfo, outputs)
      .RESULT(OperationInfo, cost);
  using Port = SignatureInfo::Port;
  nb::class_<Port>(module, "Port").RESULT(Port, name).RESULT(Port, tensor);
  nb::class_<SignatureInfo>(module, "SignatureInfo")
      .RESULT(SignatureInfo, key)
      .RESULT(SignatureInfo, subgraph)
      .RESULT(SignatureInfo, inputs)
      .RESULT(SignatureInfo, outputs);
  nb::class_<RequirementInfo>(module, "RequirementInfo")
      .RESULT(RequirementInfo, condition)
      .RESULT(RequirementInfo, location);
  using Block = MemoryPlanInfo::Block;
  nb::class_<Block>(module, "Block")
      .RESULT(Block, subgraph)
      .RESULT(Block, tensor)
      .RESULT(Block, offset)
      .RESULT(Block, bytes)
      .RESULT(Block, first)
      .RESULT(Block, last);
  nb::class_<MemoryPlanInfo>(module, "MemoryPlanInfo")
      .RESULT(MemoryPlanInfo, bytes)
      .RESULT(MemoryPlanInfo, lower_bound)
      .RESULT(MemoryPlanInfo, unplanned_bytes)
      .RESULT(MemoryPlanInfo, whole_arena)
      .RESULT(MemoryPlanInfo, blocks);
  nb::class_<ArenaInfo>(module, "ArenaInfo")
      .RESULT(ArenaInfo, host64)
      .RESULT(ArenaInfo, arm32)
      .RESULT(ArenaInfo, cmsis_nn)
      .RESULT(ArenaInfo, cmsis_nn_any)
      .RESULT(ArenaInfo, why_unknown);
  nb::class_<Summary>(module, "Summary")
      .RESULT(Summary, tensors)
      .RESULT(Summary, resolved)
      .RESULT(Summary, dynamic)
      .RESULT(Summary, corrected);
  nb::class_<RewriteInfo>(module, "RewriteInfo")
      .RESULT(RewriteInfo, name)
      .RESULT(RewriteInfo, summary)
      .RESULT(RewriteInfo, in_o1)
      .RESULT(RewriteInfo, in_o2);
  nb::class_<PartInfo>(module, "PartInfo").RESULT(PartInfo, name).RESULT(PartInfo, text);
  nb::class_<Firings>(module, "Firings").RESULT(Firings, rewrite).RESULT(Firings, count);
  nb::class_<TargetFit>(module, "TargetFit")
      .RESULT(TargetFit, obstacles)
      .RESULT(TargetFit, left_to_cpu)
      .RESULT(TargetFit, partitions);
  nb::class_<PipelineResult>(module, "PipelineResult")
      .RESULT(PipelineResult, differences)
      .RESULT(PipelineResult, new_ports)
      .RESULT(PipelineResult, fired)
      .RESULT(PipelineResult, lowerings)
      .RESULT(PipelineResult, notes)
      .RESULT(PipelineResult, memory)
      .RESULT(PipelineResult, language)
      .RESULT(PipelineResult, quantized);
  nb::class_<CalibrationPoint>(module, "CalibrationPoint")
      .RESULT(CalibrationPoint, subgraph)
      .RESULT(CalibrationPoint, tensor)
      .RESULT(CalibrationPoint, channels);
  nb::class_<LanguageModelInfo>(module, "LanguageModelInfo")
      .RESULT(LanguageModelInfo, context)
      .RESULT(LanguageModelInfo, cache_length)
      .RESULT(LanguageModelInfo, can_be_lowered)
      .RESULT(LanguageModelInfo, prefill)
      .RESULT(LanguageModelInfo, longest_prompt)
      .RESULT(LanguageModelInfo, cache_bytes_per_token)
      .RESULT(LanguageModelInfo, fixed_state_bytes);
}

nb::bytes model_bytes(Model& model, std::optional<FileFormat> format) {
  std::string contents;
  {
    const nb::gil_scoped_release unlocked;
    contents = format ? model.to_bytes(*format) : model.to_bytes();
  }
  return nb::bytes(contents.data(), contents.size());
}

std::string model_text(Model& model, bool with_weights) {
  std::string text;
  model.print([&](std::string_view piece) { text += piece; }, with_weights);
  return text;
}

nb::typed<nb::dict, nb::str, nb::bytes> attached_files_of(Model& model) {
  std::map<std::string, std::string> files;
  {
    const nb::gil_scoped_release unlocked;
    files = model.attached_files();
  }
  nb::dict all;
  for (const auto& [name, contents] : files)
    all[nb::cast(name)] = nb::bytes(contents.data(), contents.size());
  return all;
}

void bind_model(nb::module_& module) {
  nb::class_<Messages>(module, "Messages")
      .def(nb::new_([] { return std::make_shared<Messages>(); }))
      .RESULT(Messages, is_in_handler)
      .def("take_warnings", [](Messages& all) { return std::exchange(all.warnings, {}); })
      .def("take_traces", [](Messages& all) { return std::exchange(all.traces, {}); });
  nb::class_<Settings>(module, "Settings").def_static("make", settings_for);
  nb::class_<Model>(module, "Model")
      .def_static("load",
                  [](const nb::bytes& path, const Settings& settings) {
                    const std::string name = text_in(path);
                    const nb::gil_scoped_release unlocked;
                    return Model::load(name, settings);
                  })
      .def_static("from_bytes",
                  [](const nb::bytes& contents, const Settings& settings) {
                    const std::string_view view(contents.c_str(), contents.size());
                    const nb::gil_scoped_release unlocked;
                    return Model::from_bytes(std::string(view), settings);
                  })
      .def(
          "save",
          [](Model& model, const nb::bytes& path, std::optional<FileFormat> format) {
            const std::string name = text_in(path);
            const nb::gil_scoped_release unlocked;
            format ? model.save(name, *format) : model.save(name);
          },
          nb::arg("path"), nb::arg("format").none())
      .def("copy", nb::overload_cast<const Settings&>(&Model::copy, nb::const_), Unlocked())
      .def("transact", &Model::transact)
      .def("to_bytes", model_bytes, nb::arg("format").none())
      .def("to_text", model_text, Unlocked())
      .def(
          "retract",
          [](Model& model, const std::optional<std::string>& conditions) {
            model.retract(conditions);
          },
          nb::arg("conditions").none(), Unlocked())
      .def("set_input_values", &Model::set_input_values, nb::arg("input"), nb::arg("values").none(),
           Unlocked())
      .def("attached_files", attached_files_of)
      .METHOD(extract_files)
      .METHOD(metadata)
      .METHOD(bundled_models)
      .METHOD(select_model)
      .METHOD(select_signature)
      .METHOD(compile)
      .METHOD(set_input_shapes_to)
      .METHOD(keep_constants)
      .METHOD(changed_meanings)
      .METHOD(size_edits)
      .METHOD(questions)
      .METHOD(assumptions)
      .METHOD(calibration_points)
      .METHOD(record)
      .METHOD(target_fit)
      .METHOD(infer)
      .METHOD(summary)
      .METHOD(tensor)
      .METHOD(tensors)
      .METHOD(inputs)
      .METHOD(outputs)
      .METHOD(subgraph_count)
      .METHOD(signatures)
      .METHOD(operators)
      .METHOD(requirements)
      .METHOD(cost)
      .METHOD(memory_plan)
      .METHOD(arena)
      .METHOD(language_model)
      .METHOD(overview)
      .def(
          "report", [](Model& model, ReportKind kind) { return model.report(kind); }, Unlocked())
      .METHOD(explain)
      .METHOD(diff)
      .METHOD(format);
}

void bind_functions(nb::module_& module) {
  module.attr("version") = SHAPER_VERSION;
  module.def("available_rewrites", available_rewrites);
  module.def("shipped_parts", shipped_parts);
  module.def("operator_table", operator_table);
  module.def("target_tables", target_tables);
  module.def("evaluate", [](const std::string& formula, const SizeValues& values) {
    return Size{.formula = formula}.evaluate(values);
  });
  module.def("holds", [](const std::string& condition, const SizeValues& values) {
    return RequirementInfo{.condition = condition}.holds(values);
  });
}

}  // namespace
}  // namespace shaper

NB_MODULE(_core, module) {  // NOLINT(*-unnecessary-value-param, *-identifier-naming)
  // A model that a traceback or a daemon thread still holds at exit is no leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(shaper::translate);
  shaper::bind_requests(module);
  shaper::bind_results(module);
  shaper::bind_model(module);
  shaper::bind_functions(module);
}
