#include "compiler/session.h"

#include <absl/cleanup/cleanup.h>

#include "compiler/hints.h"
#include "compiler/transaction.h"
#include "exporters/reports/json_report.h"
#include "importers/import.h"
#include "ir/lookup.h"
#include "passes/analysis/in_place.h"
#include "passes/analysis/size_measurer.h"
#include "passes/analysis/stored_changes.h"
#include "passes/edit/editor.h"
#include "passes/lower/new_problems.h"
#include "passes/metadata/entries.h"

namespace shaper {
namespace {

constexpr size_t most_node_warnings = 10;

/// A contradiction is left for a fresh run to report, so that it reads the same whatever came
/// before.
bool runs_again(Inference& inference) {
  try {
    inference.run();
    return true;
  } catch (const NodeFault&) {
    return false;
  }
}

void blame_new_ranks(const Module& module, const GivenSizes& sizes, const NodeFault& fault) {
  try {
    for (const auto& [input, given] : sizes.all()) check_rank(module, input, given.sizes);
  } catch (const BadRequest& new_rank) {
    fail_at<BadRequest>(fault.locus, "{}, which an operator refuses\n  {}", new_rank.what(),
                        fault.what());
  }
}

/// An assumption may fix a size that goes by its default name. Once that size is stored as a
/// number, only a given name is left for the assumption to use.
void keep_default_names(const Module& module, GivenSizes& given, const Symbols& symbols) {
  for (const Symbol* symbol : symbols.input_sizes()) {
    const Site& site = symbol->site;
    const ValueRef input{GraphId(site.graph), ValueId(site.place)};
    if (site.origin != Origin::input || !module[input].is_input) continue;
    std::vector<GivenSize> sizes = given.current(input).sizes;
    if (site.index >= sizes.size() || sizes[site.index] != GivenSize{}) continue;
    sizes[site.index].name = symbol->name;
    given.give(input, {.sizes = std::move(sizes)});
  }
}

}  // namespace

Model::Session::Session(std::string path, const Settings& settings, std::string member)
    : path_(std::move(path)), member_(std::move(member)), settings_(settings) {
  options_ = {.strict = settings.strict, .trust_declared = settings.trust_declared};
  if (settings.on_warning) {
    listener_.warn = [this](std::string_view message) {
      if (warned_.emplace(message).second) settings_.on_warning(with_path(message));
    };
  }
  listener_.trace = settings.on_trace;
  if (settings.on_progress) listener_.progress = settings.on_progress;
}

std::shared_ptr<Model::Session> Model::Session::copy(const Settings& settings) const {
  auto copy = std::make_shared<Session>(path_, settings, member_);
  static_cast<ModelState&>(*copy) = static_cast<const ModelState&>(*this);
  copy->options_.strict = settings.strict;
  copy->options_.trust_declared = settings.trust_declared;
  copy->warned_ = warned_;
  if (module_) {
    copy->module_ = copy_of(module_);
    copy->given_ = std::make_unique<GivenSizes>(*copy->module_, *given_);
  }
  return copy;
}

std::shared_ptr<Model::Session> Model::Session::copy_into_bundle(const Session& old) const {
  std::shared_ptr<Session> successor = copy(old.settings_);
  successor->member_ = old.member_;
  successor->target = old.target;
  successor->is_in_litertlm = old.is_in_litertlm;
  successor->is_in_task = old.is_in_task;
  successor->language = old.language;
  successor->options_.custom_rules = old.options_.custom_rules;
  if (old.signature &&
      std::ranges::count(module_->signatures, *old.signature, &Signature::key) > 0) {
    successor->signature = old.signature;
    successor->entry = find_signature(*module_, *old.signature);
  }
  return successor;
}

std::string Model::Session::with_path(std::string_view message) const {
  std::string located =
      member_.empty() ? std::string(message) : fmt::format("{}: {}", member_, message);
  if (path_.empty()) return located;
  return fmt::format("{}: {}", path_ == "-" ? "standard input" : escaped(path_), located);
}

Location Model::Session::location_of(const std::shared_ptr<const Locus>& locus) const {
  if (!locus) return {.model = member_};
  return {.model = member_,
          .subgraph = locus->graph,
          .operator_index = locus->node,
          .operator_kind = locus->kind,
          .tensor_index = locus->value,
          .tensor_name = locus->name};
}

void Model::Session::check_source() const {
  if (module_) module_->source->check_unchanged();
}

void Model::Session::rethrow() const {
  try {
    // A changed file explains any other failure.
    check_source();
    throw;
  } catch (const BadRequest& request) {
    throw UsageError(with_path(request.what()), location_of(request.locus));
  } catch (const Fault& fault) {
    throw Error(with_path(fault.what()), location_of(fault.locus));
  } catch (const InternalError& error) {
    throw CompilerBug(with_path(fmt::format("internal error: {}", error.what())));
  } catch (const std::bad_alloc&) {
    throw Error(with_path("out of memory"));
  }
}

void Model::Session::read(std::unique_ptr<Source> source) {
  module_ = import_model(std::move(source), listener_);
  lower::number_file_operators(*module_);
  given_ = std::make_unique<GivenSizes>(*module_);
  for (const Format format : {Format::circle, Format::tflite}) {
    if (module_->find_metadata(plan_name_for(format))) planned_formats_.insert(format);
  }
}

GivenSizes& Model::Session::resize() {
  kept_running_for.reset();
  fit_.reset();
  pending_changes_.reset();
  is_current_ = false;
  return *given_;
}

void Model::Session::forget_facts() {
  kept_running_for.reset();
  fit_.reset();
  inference_.reset();
  pending_changes_.reset();
  is_current_ = false;
}

Module& Model::Session::amend() {
  fit_.reset();
  if (transaction_ != nullptr) transaction_->save_module();
  return *module_;
}

Module& Model::Session::edit() {
  forget_facts();
  old_meanings_.reset();
  return amend();
}

InferenceOptions& Model::Session::edit_options() {
  forget_facts();
  old_meanings_.reset();
  return options_;
}

std::unique_ptr<Inference> Model::Session::infer_afresh() {
  auto inference = std::make_unique<Inference>(*module_, *given_, options_, listener_);
  try {
    inference->run();
  } catch (const NodeFault& fault) {
    blame_new_ranks(*module_, *given_, fault);
    fail_at(fault.locus, "{}{}", fault.what(), hints_for(fault, *module_, *inference));
  }
  return inference;
}

bool Model::Session::tries_to_infer() {
  if (is_current_) return true;
  forget_facts();
  try {
    Inference(*module_, *given_, options_, Listener{}).run();
    return true;
  } catch (const Complaint&) {
    return false;
  }
}

std::unique_ptr<Module> Model::Session::read_again() const {
  const Listener silent;
  const std::shared_ptr<const Source> file(module_, module_->source.get());
  auto original = import_model(std::make_unique<Source>(file, file->bytes()), silent);
  lower::number_file_operators(*original);
  InferenceOptions options = options_;
  options.strict = false;
  options.assumptions.clear();
  GivenSizes given(*original);
  try {
    Inference(*original, given, options, silent).run();
  } catch (const Fault&) {
    return nullptr;
  }
  return original;
}

Inference& Model::Session::infer() {
  if (is_current_) return *inference_;
  std::unique_ptr<Inference> inference = std::move(inference_);
  if (!inference || !inference->can_run_again() || !runs_again(*inference)) {
    try {
      inference = infer_afresh();
    } catch (const Complaint&) {
      drop_refused_assumptions();
      throw;
    }
  }
  untried_assumptions_.clear();
  inference_ = std::move(inference);
  is_current_ = true;
  warn_of_findings();
  return *inference_;
}

const Module& Model::Session::inferred() {
  infer();
  return *module_;
}

void Model::Session::warn_of_findings() {
  size_t count = 0;
  for (const NodeRef node : inference_->warned()) {
    for (const std::string& warning : inference_->notes().at(node).warnings) {
      if (++count <= most_node_warnings)
        listener_.warn(fmt::format("{}: {}", describe(*module_, node), warning));
    }
  }
  if (count > most_node_warnings)
    listener_.warn(counted(count - most_node_warnings, "more such warning"));
  // After a resize, stored shapes are expected to change.
  if (given_->resized() || std::exchange(warned_of_stored_shapes_, true)) return;
  for (const std::string& warning : summarize_changes(*module_)) listener_.warn(warning);
}

void Model::Session::restructure(const std::function<void(Module&)>& change) {
  Module& module = edit();
  ++restructurings;
  const absl::Cleanup forget_names = [&] { module.cached_directory.reset(); };
  given_->keep_across([&] { change(module); });
  if (signature) entry = find_signature(module, *signature);
}

void Model::Session::transform(const std::function<void(Module&, Inference&)>& change) {
  settle_changes();
  bring_in_line();
  amend();
  corrected_earlier_ = summary().corrected;
  warned_of_stored_shapes_ = true;
  if (!options_.assumptions.empty())
    keep_default_names(*module_, *given_, inference_->rule().symbols());
  has_unjudged_changes = has_unjudged_changes || given_->resized();
  given_->adopt_facts();
  described_sizes_.reset();
  const std::unique_ptr<Inference> inference = std::move(inference_);
  restructure([&](Module& module) { change(module, *inference); });
}

void Model::Session::apply_patches(const Target& where, const std::function<void(Editor&)>& change,
                                   bool keeps_tensors) {
  transform([&](Module& module, Inference& inference) {
    Editor editor(module, inference, where);
    change(editor);
    editor.finish(listener_, keeps_tensors);
  });
}

void Model::Session::compact_edited() {
  compact(*module_, unchanged_origins(*module_), {.is_edited = true}, listener_);
}

void Model::Session::settle_sizes() {
  if (!given_->all().empty()) transform([](Module& /*module*/, Inference& /*inference*/) {});
}

void Model::Session::follow_signatures(
    const std::function<std::optional<std::string>(const std::string&)>& new_key) {
  if (signature) signature = new_key(*signature);
  entry = GraphId(0);
  std::erase_if(options_.assumptions,
                [&](const auto& each) { return each.signature && !new_key(*each.signature); });
  for (auto& assumption : options_.assumptions) {
    if (assumption.signature) assumption.signature = new_key(*assumption.signature);
  }
}

Summary Model::Session::summary() const {
  Summary summary{.corrected = corrected_earlier_};
  for (const Graph& graph : module_->graphs) {
    for (const Value& value : graph.values()) {
      ++summary.tensors;
      ++(is_static(value.fact.shape) ? summary.resolved : summary.dynamic);
      if (overrules_file(change_of(value))) ++summary.corrected;
    }
  }
  return summary;
}

void Model::Session::follow_described_sizes(const DescribedSizes& old, const DescribedSizes& now) {
  for (SizeEdit& edit : shaper::follow_described_sizes(amend(), old, now)) {
    if (listener_.trace) listener_.trace(to_string(edit));
    size_edits.push_back(std::move(edit));
  }
}

void Model::Session::bring_in_line() {
  for (const auto& [input, given] : given_->all()) {
    if (!given.contents) continue;
    fail<BadRequest>("{} has values for one run; take them back, or freeze the input",
                     describe(*module_, input));
  }
  for (const auto& [node, notes] : infer().notes()) {
    if (notes.corrected_options) amend()[node].options = notes.corrected_options;
  }
  if (given_->resized()) drop_memory_plans(amend());
  if (!(given_->resized() || described_sizes_) || !DescribedSizes::matter_to(*module_)) return;
  using enum DescribedSizes::Of;
  const DescribedSizes now = measure_described_sizes(*module_, facts);
  follow_described_sizes(
      described_sizes_ ? *described_sizes_ : measure_described_sizes(*module_, stored_shapes), now);
  described_sizes_ = now;
}

Module& Model::Session::finished() {
  require_answers();
  bring_in_line();
  warn_of(find_in_place_hazards(*module_), *module_, listener_);
  renew_plan();
  // An annotation that the model has outgrown is renewed, as it also holds the names of its sizes.
  const bool is_stale = (given_->resized() || restructurings > 0) &&
                        module_->find_metadata(annotation_name) != nullptr;
  if (annotates || is_stale) {
    listener_.begin("reporting");
    const std::string report = json_report(*module_, inference_->findings());
    set_metadata(amend(), annotation_name, module_->storage.keep(bytes_of(report)));
  }
  return *module_;
}

}  // namespace shaper
