#include "compiler/bundles/bundle.h"

#include "compiler/edits/language.h"
#include "compiler/firmware.h"
#include "compiler/requests.h"
#include "importers/binary_importer.h"
#include "ir/support/output_file.h"

namespace shaper {
namespace {

/// Calls `visit` with the name and the value of each input of a signature, or else of the model.
void for_each_named_input(const Module& module, const auto& visit) {
  for (const Signature& signature : module.signatures) {
    for (const Signature::Port& port : signature.inputs)
      visit(std::string(port.name), module[signature.graph][port.value]);
  }
  if (!module.signatures.empty()) return;
  const Graph& graph = module[GraphId(0)];
  for (const ValueId input : graph.inputs()) visit(std::string(graph[input].name), graph[input]);
}

/// Adds those of the inputs as `read` that the module still has, with their new sizes.
void add_histories(const std::vector<InputHistory>& read, const Module& module,
                   std::vector<InputHistory>& histories) {
  // Signatures share names, and stay in their order.
  std::multimap<std::string_view, const InputHistory*> unmatched;
  for (const InputHistory& input : read) unmatched.emplace(input.name, &input);
  for_each_named_input(module, [&](const std::string& name, const Value& value) {
    const auto [match, end] = unmatched.equal_range(name);
    if (match == end) return;
    InputHistory history = *match->second;
    unmatched.erase(match);
    history.after = numbers_or_dynamic(known_shape(value));
    if (history.after.size() == history.before.size()) histories.push_back(std::move(history));
  });
}

/// Each under the name of its model.
void add_lines(std::string_view model, const std::vector<std::string>& lines,
               std::vector<std::string>& all) {
  for (const std::string& line : lines) all.push_back(fmt::format("{}: {}", model, line));
}

std::unique_ptr<Source> source_of_model(const std::shared_ptr<const Source>& whole, Bytes data) {
  if (static_cast<size_t>(data.data() - whole->bytes().data()) % least_model_alignment != 0)
    return std::make_unique<Source>(std::string(as_text(data)));
  return std::make_unique<Source>(whole, data);
}

}  // namespace

Model::Bundle::Bundle(std::shared_ptr<Session> file, std::shared_ptr<const Source> source,
                      BundleLayout layout, const Settings& settings)
    : file_(std::move(file)),
      source_(std::move(source)),
      layout_(std::make_shared<BundleLayout>(std::move(layout))),
      messages_(messages_of(*layout_)) {
  read_members(*layout_, "", settings);
  file_->guard([&] {
    if (!members_.empty()) return;
    fail("this {} holds no TFLite model",
         layout_->format == BundleFormat::task ? "zip archive" : "bundle");
  });
  file_->guard([&] { find_language_model(); });
}

Model::Bundle::Bundle(const Bundle& other, const Settings& settings)
    : file_(other.file_->copy(settings)),
      source_(other.source_),
      layout_(other.layout_),
      messages_(other.messages_),
      baseline_(other.baseline_),
      selected_(other.selected_) {
  for (const auto& [name, section, model, inputs] : other.members_)
    members_.push_back({name, section, model.copy(settings), inputs});
}

std::vector<InputHistory> Model::Bundle::inputs_of(const Module& module) {
  std::vector<InputHistory> inputs;
  for_each_named_input(module, [&](std::string name, const Value& value) {
    inputs.push_back({.name = std::move(name), .before = numbers_or_dynamic(known_shape(value))});
  });
  return inputs;
}

void Model::Bundle::read_members(const BundleLayout& layout, const std::string& folder,
                                 const Settings& settings) {
  for (const BundleSection& section : layout.sections) {
    if (section.nested) read_members(*section.nested, folder + section.name + "/", settings);
    if (section.kind != SectionKind::model) continue;
    std::string name = new_name(folder + section.name);
    const auto session = std::make_shared<Session>(file_->path(), settings, name);
    session->is_in_litertlm = layout.format == BundleFormat::litertlm;
    // The parts of a language model are for another program than the vision Tasks.
    session->is_in_task =
        layout.format == BundleFormat::task && !section.name.starts_with("TF_LITE_");
    session->language.reset();
    session->guard([&] {
      if (!binary_format(section.data)) fail("the bundle is damaged: this is not a TFLite model");
      session->read(source_of_model(source_, section.data));
    });
    members_.push_back({.name = std::move(name),
                        .section = &section,
                        .model = Model(session, nullptr),
                        .inputs = inputs_of(session->module())});
  }
}

/// Distinct, and safe to show in a message or a report as it is.
std::string Model::Bundle::new_name(std::string name) const {
  if (escaped(name, '"') != name) {
    std::ranges::replace_if(
        name, [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '_');
  }
  while (std::ranges::count(members_, name, &Member::name) > 0)
    name += fmt::format("#{}", members_.size());
  return name;
}

bool Model::Bundle::is_outermost(const Member& member) const {
  return std::ranges::any_of(layout_->sections,
                             [&](const BundleSection& each) { return &each == member.section; });
}

std::string Model::Bundle::list_names() const {
  return fmt::format("'{}'", fmt::join(members_ | std::views::transform(&Member::name), "', '"));
}

Model::Bundle::Member& Model::Bundle::find(std::string_view name) {
  return *file_->guard([&] {
    const auto found = std::ranges::find(members_, name, &Member::name);
    if (found == members_.end())
      fail<BadRequest>("there is no model {}; the bundle has {}", quote(name), list_names());
    return found;
  });
}

Model::Bundle::Member& Model::Bundle::select(std::string_view name) {
  Member& member = name.empty() ? members_[0] : find(name);
  selected_ = name;
  return member;
}

PipelineResult Model::Bundle::compile(const Pipeline& pipeline) {
  PipelineResult all;
  for (const Replacement& replacement : pipeline.replace_model) {
    if (auto lines = replace(replacement); !lines.empty()) all.language = std::move(lines);
  }
  if (LanguageEdit::is_asked(pipeline)) all.language = edit_language_model(pipeline);
  const std::vector<Pipeline> shares = share_out(pipeline);
  std::vector<std::string> refusals;
  std::vector<Question> open;
  std::vector<Question> asked;
  for (size_t i = 0; i < members_.size(); ++i) {
    try {
      all.models.push_back(members_[i].model.compile(shares[i]));
    } catch (const OpenQuestions& error) {
      refusals.emplace_back(error.what());
      std::ranges::copy(error.questions(), std::back_inserter(open));
      continue;
    }
    std::ranges::move(members_[i].model.questions(), std::back_inserter(asked));
    const PipelineResult& result = all.models.back();
    for (const auto lines :
         {&PipelineResult::differences, &PipelineResult::new_ports, &PipelineResult::memory,
          &PipelineResult::quantized, &PipelineResult::notes})
      add_lines(members_[i].name, result.*lines, all.*lines);
    add_firings(result.fired, all.fired);
    add_firings(result.lowerings, all.lowerings);
  }
  if (!open.empty())
    throw OpenQuestions(fmt::to_string(fmt::join(refusals, "\n")), std::move(open));
  warn_of_idle_choices(pipeline.choose, asked, file_->listener());
  return all;
}

BundleMessages Model::Bundle::updated_messages(const BundleLayout& layout,
                                               const Listener& listener) {
  std::vector<InputHistory> inputs;
  for (const BundleSection& section : layout.sections) {
    if (section.kind != SectionKind::model) continue;
    const Member& member = *std::ranges::find(members_, &section, &Member::section);
    add_histories(member.inputs, member.model.session_->module(), inputs);
  }
  BundleMessages messages = &layout == layout_.get() ? messages_ : messages_of(layout);
  follow_sizes(messages, inputs, listener);
  return messages;
}

void Model::Bundle::add_metadata(const BundleLayout& layout, NewSections& contents) {
  for (const BundleSection& section : layout.sections) {
    if (section.nested) add_metadata(*section.nested, contents);
  }
  for (const auto& [section, bytes] : updated_messages(layout, file_->listener())) {
    if (bytes != as_text(section->data)) contents[section].write(bytes_of(bytes));
  }
}

std::vector<std::string> Model::Bundle::diff(Bundle& other) {
  if (list_names() != other.list_names())
    return {fmt::format("models: {} -> {}", list_names(), other.list_names())};
  std::vector<std::string> lines;
  for (size_t i = 0; i < members_.size(); ++i)
    add_lines(members_[i].name, members_[i].model.diff(other.members_[i].model), lines);
  return lines;
}

Model& Model::Bundle::only_model(const std::string& path) {
  if (!selected_.empty()) return find(selected_).model;
  file_->guard([&] {
    if (members_.size() == 1) return;
    fail<BadRequest>(
        "{} can hold one model, but the bundle has {}: {}\n  hint: pick one with --model, or write "
        "a {} file",
        quote(path), members_.size(), list_names(), extension_of(layout_->format));
  });
  return members_[0].model;
}

void Model::Bundle::save(const std::string& path) {
  if (format_for(path, std::nullopt) || names_c_array(path)) return only_model(path).save(path);
  file_->guard([&] {
    if (const auto asked = bundle_format_for(path); asked && asked != layout_->format) {
      fail<BadRequest>("a {} bundle cannot be written as {}", extension_of(layout_->format),
                       extension_of(*asked));
    }
  });

  NewSections contents = new_sections();
  file_->guard([&] {
    OutputFile file(path);
    write(std::move(contents), file);
    file.commit();
  });
}

NewSections Model::Bundle::new_sections() {
  NewSections contents;
  for (const Member& member : members_) {
    Session& session = *member.model.session_;
    session.guard([&] {
      const Format format = *binary_format(member.section->data);
      const bool stays = session.target_for({}).format() == format;
      session.with_finished(stays ? std::nullopt : std::optional(file_format_of(format)),
                            [&] { session.write_binary(format, contents[member.section]); });
      session.infer();
    });
  }
  require_no_new_breach();
  file_->guard([&] { add_metadata(*layout_, contents); });
  return contents;
}

void Model::Bundle::write(NewSections contents, Sink& sink) {
  file_->guard([&] {
    export_bundle(*layout_, *source_, std::move(contents), sink);
    source_->check_unchanged();
  });
}

}  // namespace shaper
