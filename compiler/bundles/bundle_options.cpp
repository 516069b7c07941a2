// Which of the models of a bundle an option is for.

#include <cctype>

#include "compiler/bundles/bundle.h"
#include "compiler/requests.h"
#include "ir/lookup.h"
#include "passes/interface/renaming.h"
#include "passes/quantize/quantize.h"
#include "passes/resize/request.h"

namespace shaper {
namespace {

/// Whether a lookup finds what it is asked for.
bool finds(const auto& lookup) {
  try {
    lookup();
    return true;
  } catch (const BadRequest&) {
    return false;
  }
}

/// For a message.
std::string quote_unnamed(const std::vector<InputShape>& shapes) {
  std::vector<std::string> texts;
  for (const InputShape& shape : shapes)
    texts.push_back(to_string(GivenInput{.sizes = shape.sizes}.dims()));
  return quote(fmt::to_string(fmt::join(texts, ",")));
}

/// The names of sizes in some formulas.
std::set<std::string> size_names_in(std::string_view text) {
  const auto is_in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::set<std::string> names;
  for (std::string_view::iterator at = text.begin(); at != text.end();) {
    const std::string_view::iterator start = std::find_if(at, text.end(), is_in_word);
    at = std::find_if_not(start, text.end(), is_in_word);
    if (start != at && std::isdigit(static_cast<unsigned char>(*start)) == 0)
      names.emplace(start, at);
  }
  for (const char* word : {"and", "min", "max"}) names.erase(word);
  return names;
}

/// A model, and the options that it has got so far.
struct Recipient {
  std::string_view name;
  Model* model;
  const Module* module;
  Pipeline share;
  /// The graphs that options name things in. None if the model has none of the signatures.
  std::vector<GraphId> entries;
  std::vector<GraphId> resized_entries;

  [[nodiscard]] bool has_input(std::string_view input) const {
    return std::ranges::any_of(
        entries, [&](GraphId graph) { return finds([&] { find_input(*module, graph, input); }); });
  }

  [[nodiscard]] bool has_tensors(const std::vector<std::string>& lists) const {
    return std::ranges::any_of(entries, [&](GraphId graph) {
      return finds([&] { match_tensors(*module, graph, lists); });
    });
  }

  [[nodiscard]] bool has_sizes(const std::set<std::string>& names) const {
    std::string formulas;
    const auto add = [&](const Dimension& size) { formulas += given_size_of(size).name + " "; };
    if (share.rebatch) add(*share.rebatch);
    for (const auto* lists : {&share.resize, &share.input_shapes}) {
      for (const ShapeList& list : *lists) {
        for (const NewShape& shape : list.shapes) std::ranges::for_each(shape.dimensions, add);
      }
    }
    for (const GraphId graph : entries) {
      const std::vector<TensorInfo> tensors = model->tensors(graph.index());
      for (const ValueId input : (*module)[graph].inputs())
        formulas += tensors[input.index()].shape_text();
    }
    return std::ranges::includes(size_names_in(formulas), names);
  }
};

class OptionSharer {
 public:
  OptionSharer(const Pipeline& asked, std::vector<Recipient>& all) : asked_(asked), all_(all) {}

  void run() {
    for (Recipient& each : all_) each.share = unnamed_options();
    share_signatures();
    share_tensors(&Pipeline::change_inputs);
    share_tensors(&Pipeline::change_outputs);
    share_surgery();
    share_single_options();
    if (asked_.quantize) share_skipped_layers();
    for (const ShapeList& shapes : asked_.resize) {
      share_shapes(shapes, &Pipeline::resize, [](const Recipient& one, const std::string& name) {
        return resize::has_inputs_named(*one.module, one.resized_entries, name) ||
               one.has_input(name);
      });
    }
    for (const ShapeList& shapes : asked_.input_shapes)
      share_shapes(shapes, &Pipeline::input_shapes, &Recipient::has_input);
    for (const FrozenInput& frozen : asked_.freeze_input) {
      for (Recipient* each :
           those_with("an input named " + quote_shortened(frozen.input),
                      [&](const Recipient& one) { return one.has_input(frozen.input); }))
        each->share.freeze_input.push_back(frozen);
    }
    for (const std::string& conditions : asked_.assume) {
      const std::set<std::string> names = size_names_in(conditions);
      for (Recipient* each : those_with("all the sizes in " + quote(conditions),
                                        [&](const Recipient& one) { return one.has_sizes(names); }))
        each->share.assume.push_back(conditions);
    }
  }

 private:
  [[nodiscard]] Pipeline unnamed_options() const {
    Pipeline options = asked_;
    const auto clear = [](auto&... lists) { (lists.clear(), ...); };
    clear(options.keep_signatures, options.signatures, options.change_inputs,
          options.change_outputs, options.resize, options.input_shapes, options.freeze_input,
          options.assume, options.input_type, options.output_type, options.rename, options.prepend,
          options.append, options.connect, options.add_signature, options.set_option,
          options.labels);
    options.normalize.reset();
    options.select_operators.reset();
    options.sparsify.reset();
    if (options.quantize) options.quantize->skip.clear();
    return options;
  }

  void share_signatures() {
    for (const std::string& key : asked_.signatures) {
      bool is_known = false;
      for (Recipient& each : all_) {
        if (!finds([&] { each.entries.push_back(find_signature(*each.module, key)); })) continue;
        each.share.signatures.push_back(key);
        is_known = true;
      }
      if (!is_known) refuse("a signature " + quote(key));
    }
    for (Recipient& each : all_) {
      if (asked_.signatures.empty()) each.entries = {GraphId(0)};
      each.resized_entries = each.entries;
      if (asked_.signatures.empty()) {
        for (const Signature& signature : each.module->signatures)
          each.resized_entries.push_back(signature.graph);
      } else if (each.entries.empty()) {
        each.share.rebatch.reset();
        each.share.dynamic_batch_to_single_batch = false;
      }
    }
  }

  void share_tensors(std::vector<std::string> Pipeline::* option) {
    const std::vector<std::string>& lists = asked_.*option;
    if (lists.empty()) return;
    for (Recipient* each : those_with("the tensors " + quote(fmt::to_string(fmt::join(lists, ","))),
                                      [&](const Recipient& one) { return one.has_tensors(lists); }))
      each->share.*option = lists;
  }

  void share_surgery() {
    for (const std::string& list : asked_.keep_signatures) {
      for (const auto range : std::views::split(list, ',')) {
        const std::string key(range.begin(), range.end());
        for (Recipient* each : those_with("a signature " + quote(key), [&](const Recipient& one) {
               return finds([&] { match_signatures(*one.module, {key}); });
             }))
          each->share.keep_signatures.push_back(key);
      }
    }
    for (const Renaming& renaming : all_renamings(asked_.rename)) {
      for (Recipient* each :
           those_with("the old name " + quote(renaming.from), [&](const Recipient& one) {
             return can_rename(*one.module, one.resized_entries, renaming.from);
           }))
        each->share.rename.emplace_back(std::vector{renaming});
    }
    if (asked_.sparsify) {
      const std::string& tensor = asked_.sparsify->tensor;
      for (Recipient* each : those_with("a tensor " + quote(tensor), [&](const Recipient& one) {
             return one.has_tensors({tensor});
           }))
        each->share.sparsify = asked_.sparsify;
    }
    for (const OptionSetting& setting : asked_.set_option) {
      for (Recipient* each :
           those_with("an operator " + quote(setting.where), [&](const Recipient& one) {
             return finds([&] { pick_operators(*one.module, one.entries[0], setting.where); });
           }))
        each->share.set_option.push_back(setting);
    }
  }

  void share_single_options() {
    const auto share = [&](auto Pipeline::* option, std::string_view name, bool is_given) {
      if (!is_given) return;
      const std::vector<Recipient*> chosen = those_with("", [](const Recipient&) { return true; });
      if (chosen.size() > 1) {
        fail<BadRequest>("{} is for one model of a bundle{}\n  hint: --model picks one", name,
                         list_models());
      }
      chosen[0]->share.*option = asked_.*option;
    };
    const auto share_list = [&](auto Pipeline::* option, std::string_view name) {
      share(option, name, !(asked_.*option).empty());
    };
    share(&Pipeline::select_operators, "--select_operators", asked_.select_operators.has_value());
    share(&Pipeline::normalize, "--normalize", asked_.normalize.has_value());
    share_list(&Pipeline::input_type, "--input_type");
    share_list(&Pipeline::output_type, "--output_type");
    share_list(&Pipeline::prepend, "--prepend");
    share_list(&Pipeline::append, "--append");
    share_list(&Pipeline::connect, "--connect");
    share_list(&Pipeline::add_signature, "--add_signature");
    share_list(&Pipeline::labels, "--labels");
  }

  void share_skipped_layers() {
    const quantize::Request request = quantize_request_of(*asked_.quantize);
    for (size_t i = 0; i < request.exceptions.size(); ++i) {
      const std::string& glob = request.exceptions[i].glob;
      for (Recipient* each : those_with("a layer " + quote(glob), [&](const Recipient& one) {
             return quantize::names_a_layer(*one.module, glob);
           }))
        each->share.quantize->skip.push_back(asked_.quantize->skip[i]);
    }
  }

  void share_shapes(const ShapeList& list, std::vector<ShapeList> Pipeline::* option,
                    const std::function<bool(const Recipient&, const std::string&)>& has_name) {
    if (list.shapes.empty() || std::ranges::count(list.shapes, "", &NewShape::input) > 0)
      return (only_fit(input_shapes_of(list.shapes)).share.*option).push_back(list);
    std::map<Recipient*, std::vector<NewShape>> parts;
    for (const NewShape& shape : list.shapes) {
      for (Recipient* each :
           those_with("an input named " + quote_shortened(shape.input),
                      [&](const Recipient& one) { return has_name(one, shape.input); }))
        parts[each].push_back(shape);
    }
    for (const auto& [each, named] : parts) (each->share.*option).emplace_back(named);
  }

  /// Shapes without names say too little to change several models.
  Recipient& only_fit(const std::vector<InputShape>& shapes) {
    const std::vector<Recipient*> fitting =
        those_with("inputs that fit " + quote_unnamed(shapes), [&](const Recipient& one) {
          return finds([&] { resize::match_inputs(*one.module, one.entries, shapes); });
        });
    if (fitting.size() > 1) {
      fail<BadRequest>("{} fits both {} and {}{}\n  hint: name the inputs, as in 'name:[1,2]'",
                       quote_unnamed(shapes), quote(fitting[0]->name), quote(fitting[1]->name),
                       list_models());
    }
    return *fitting[0];
  }

  using Test = std::function<bool(const Recipient&)>;

  /// Of the models that `--signature` leaves, at least one.
  std::vector<Recipient*> those_with(const std::string& what, const Test& has) {
    std::vector<Recipient*> found;
    for (Recipient& each : all_) {
      if (!each.entries.empty() && has(each)) found.push_back(&each);
    }
    if (found.empty()) refuse(what);
    return found;
  }

  [[noreturn]] void refuse(const std::string& what) const {
    fail<BadRequest>("no model of the bundle has {}{}", what, list_models());
  }

  [[nodiscard]] std::string list_models() const {
    std::string text;
    for (const Recipient& each : all_) {
      text += fmt::format("\n  model {}", quote(each.name));
      for (const Signature& signature : each.module->signatures)
        text += ", signature " + quote(signature.key);
      text += ":" + list_inputs(*each.module, each.entries.empty() ? GraphId(0) : each.entries[0]);
    }
    return text;
  }

  const Pipeline& asked_;
  std::vector<Recipient>& all_;
};

}  // namespace

std::vector<Pipeline> Model::Bundle::share_out(const Pipeline& whole) {
  // The bundle itself has seen to these.
  Pipeline pipeline = whole;
  pipeline.model.reset();
  pipeline.replace_model.clear();
  pipeline.context.reset();
  pipeline.prefill.clear();
  pipeline.dynamic_context = false;
  if (whole.model || members_.size() == 1) {
    const Member& only = whole.model ? find(*whole.model) : members_[0];
    std::vector<Pipeline> shares(members_.size());
    shares[static_cast<size_t>(&only - members_.data())] = pipeline;
    return shares;
  }
  std::vector<Recipient> recipients;
  recipients.reserve(members_.size());
  for (Member& member : members_) {
    recipients.push_back(
        {.name = member.name, .model = &member.model, .module = &member.model.session_->module()});
  }
  file_->guard([&] { OptionSharer(pipeline, recipients).run(); });
  std::vector<Pipeline> shares;
  std::ranges::transform(recipients, std::back_inserter(shares), &Recipient::share);
  return shares;
}

}  // namespace shaper
