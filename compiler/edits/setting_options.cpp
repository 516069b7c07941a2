// Setting the options of a Model's operators.

#include "compiler/transaction.h"
#include "importers/text/fields.h"
#include "ir/lookup.h"
#include "ir/wire/flex_map.h"
#include "passes/analysis/size_measurer.h"
#include "passes/edit/editor.h"
#include "passes/interface/option_rules.h"

namespace shaper {
namespace {

struct OptionalAttribute {
  std::string_view custom_name;
  std::string_view name;
  FlexMap::Scalar otherwise;
};

/// Those that a kernel reads, and that converters may leave out.
const auto& optional_attributes() {
  static const std::array all{
      OptionalAttribute{"TFLite_Detection_PostProcess", "detections_per_class", int64_t{100}},
      OptionalAttribute{"TFLite_Detection_PostProcess", "use_regular_nms", false}};
  return all;
}

[[noreturn]] void refuse_name(Operator op, const OptionSetting& setting,
                              const std::vector<std::string_view>& known) {
  std::vector<std::string> names;
  for (const std::string_view name : known) names.push_back(escaped(name));
  fail_at<BadRequest>(locus_of(op.module(), op.ref()), "{} has no option {}\n  its options: {}",
                      describe(op.module(), op.ref()), quote_shortened(setting.name),
                      names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

/// Lets `read` take all of the value.
void read_value(const OptionSetting& setting, const std::function<void(text::Tokens&)>& read) {
  try {
    const Listener silent;
    text::Tokens tokens(setting.value, silent);
    read(tokens);
    if (!tokens.at(text::Token::Kind::end)) tokens.expected("nothing more");
  } catch (const Fault& fault) {
    // A place in so short a text is of no use.
    const std::string_view problem = fault.what();
    fail<BadRequest>("the value of {}{}", quote_shortened(setting.name),
                     problem.substr(problem.find(':')));
  }
}

Record with_setting(Storage& storage, Operator op, Record options, const OptionSetting& setting) {
  const TableType* type = info(op.code()).options;
  std::vector<std::string_view> known;
  for (const Field& field : type == nullptr ? std::span<const Field>{} : type->fields) {
    if (!names_subgraphs(field)) known.push_back(field.name);
  }
  if (std::ranges::count(known, setting.name) == 0) refuse_name(op, setting, known);
  const Field& field = *type->find(setting.name);
  return storage.edited(*type, options, [&](TableWriter& writer) {
    if (field.kind == Field::Kind::string) return writer.bytes(field.slot, bytes_of(setting.value));
    read_value(setting, [&](text::Tokens& tokens) {
      text::FieldReader(tokens, storage).field(writer, field);
    });
  });
}

/// Kernels read an attribute as the type that it has.
FlexMap::Scalar scalar_like(flexbuffers::Reference old, text::Tokens& tokens) {
  if (old.IsBool()) return tokens.integer(0, 1) != 0;
  if (old.IsFloat()) return tokens.real();
  if (old.IsString()) return tokens.bytes();
  return tokens.integer(old.IsUInt() ? 0 : INT32_MIN, INT32_MAX);
}

FlexMap::Value value_like(flexbuffers::Reference old, const OptionSetting& setting) {
  if (old.IsString()) return setting.value;
  if (old.IsMap() || old.IsBlob())
    fail<BadRequest>("the option {} is no number, text or list", quote_shortened(setting.name));
  FlexMap::Value value;
  read_value(setting, [&](text::Tokens& tokens) {
    const auto read_list = [&](const auto& list) {
      auto& items = value.emplace<std::vector<FlexMap::Scalar>>();
      tokens.expect("[");
      tokens.list("]", [&] { items.push_back(scalar_like(list[0], tokens)); });
    };
    if (!visit_vector(old, read_list)) value = scalar_like(old, tokens);
  });
  return value;
}

Bytes with_setting(Storage& storage, Operator op, Bytes options, const OptionSetting& setting) {
  std::optional<FlexMap> map = FlexMap::read(options);
  if (!map && !options.empty()) {
    fail_at(locus_of(op.module(), op.ref()), "{}: its options are no FlexBuffer map",
            describe(op.module(), op.ref()));
  }
  if (!map) refuse_name(op, setting, {});
  const auto has = [&](std::string_view name) {
    return std::ranges::count(map->entries(), name, &FlexMap::Entry::first) > 0;
  };
  std::vector<std::string_view> absent;
  for (const auto& [custom_name, name, otherwise] : optional_attributes()) {
    if (custom_name != op.node().custom_name || has(name)) continue;
    absent.push_back(name);
    if (name == setting.name) map = FlexMap::read(map->with({{setting.name, otherwise}}));
  }
  std::vector<std::string_view> known;
  for (const auto& [name, old] : map->entries()) {
    if (name == setting.name)
      return storage.keep(Bytes(map->with({{setting.name, value_like(old, setting)}})));
    known.push_back(name);
  }
  known.insert(known.end(), absent.begin(), absent.end());
  refuse_name(op, setting, known);
}

void apply_settings(Editor& editor, Operator op,
                    const std::vector<const OptionSetting*>& settings) {
  Storage& storage = editor.module().storage;
  Record options = op.node().options;
  Bytes attributes = op.node().custom_options;
  for (const OptionSetting* setting : settings) {
    if (op.is(OpCode::CUSTOM)) {
      attributes = with_setting(storage, op, attributes, *setting);
    } else {
      options = with_setting(storage, op, options, *setting);
    }
  }
  Patch patch(editor, op, Purpose::required);
  patch.change(op, op.operands(), options);
  patch.set_custom_options(op, attributes);
  editor.apply(patch);
  for (const OptionSetting* setting : settings) {
    if (const std::string objection = objection_to_option(op, setting->name); !objection.empty()) {
      fail_at<BadRequest>(locus_of(op.module(), op.ref()), "{}: the option {} {}",
                          describe(op.module(), op.ref()), quote(setting->name), objection);
    }
  }
}

/// The stored sizes are all that is known of them, and were for the old options.
void forget_result_sizes(Module& module, NodeRef node) {
  for (const ValueId result : module[node].results) {
    if (!result || !module[node.graph][result].stored.ranked) continue;
    StoredShape& stored = module[node.graph][result].stored;
    stored = module.store(unknown_dims(stored.sizes.size()), stored);
  }
}

}  // namespace

void Model::Session::set_options(const std::vector<OptionSetting>& settings) {
  std::map<NodeRef, std::vector<const OptionSetting*>> picked;
  for (const OptionSetting& setting : settings) {
    for (const NodeRef node : pick_operators(*module_, entry, setting.where))
      picked[node].push_back(&setting);
  }
  has_unjudged_changes = true;
  std::optional<Meanings> meanings;
  std::optional<DescribedSizes> described;
  transform([&](Module& module, Inference& inference) {
    meanings.emplace(module, inference.warned());
    if (DescribedSizes::matter_to(module))
      described = measure_described_sizes(module, DescribedSizes::Of::facts);
    Editor editor(module, inference, module.format);
    for (const auto& [node, own] : picked) {
      const auto notes = inference.notes().find(node);
      const bool lacks_rule = notes != inference.notes().end() && notes->second.from_file;
      apply_settings(editor, {module, node}, own);
      if (!lacks_rule || options_.trust_declared) continue;
      forget_result_sizes(module, node);
      listener_.warn(describe(module, node) +
                     " has no shape rule, so its results become dynamic\n"
                     "  hint: if the option leaves their shapes alone, add --trust_declared");
    }
  });
  resize().mark_stale();
  described_sizes_ = std::move(described);
  for (const auto& [locus, message] : changes_since(*meanings)) {
    if (!picked.contains({GraphId(locus->graph), NodeId(*locus->node)}))
      fail_at(locus, "the new option changes what a later operator computes\n  {}", message);
  }
  transform([&](Module& /*module*/, Inference& /*inference*/) { compact_edited(); });
}

void Model::set_options(const std::vector<OptionSetting>& settings) {
  const Session::Transaction transaction(*session_);
  session_->guard([&] { session_->set_options(settings); });
}

}  // namespace shaper
