// Joining other models to a Model.

#include <filesystem>

#include "compiler/transaction.h"
#include "passes/edit/ports.h"
#include "passes/interface/absorb.h"
#include "passes/interface/conversions.h"
#include "passes/interface/join.h"
#include "passes/metadata/attached_sizes.h"

namespace shaper {
namespace {

/// A part's metadata that lists its parameters: `size mean k=5`, each with its default if any.
constexpr std::string_view parameters_name = "parameters";

std::string literal_of(const auto& numbers) { return fmt::format("[{}]", fmt::join(numbers, ",")); }

}  // namespace

/// Reads a part, and turns its parameters into constants.
class Model::Session::PartLoader {
 public:
  PartLoader(const Session& main, const Part& part) : model_(load_part(main, part)) {
    Session& own = session();
    own.guard([&] {
      if (model_.bundle_) fail("a bundle cannot be joined\n  hint: extract a model, with --model");
      if (own.module().signatures.size() > 1)
        fail(
            "a model with several signatures cannot be joined\n  hint: --keep_signatures picks "
            "one");
    });
    own.options_.custom_rules = main.options_.custom_rules;
    model_.drop_budget();
    if (!own.module().signatures.empty()) model_.keep_signatures({"#0"});
    read_parameters();
    for (const auto& [name, values] : part.parameters) freeze(name, values);
  }

  [[nodiscard]] Session& session() const { return *model_.session_; }
  [[nodiscard]] JoinedGraph graph() const {
    return {session().module(), GraphId(0), quote(session().path())};
  }

  /// The parameters `mean` and `std` are by default those that the model runs with.
  void offer_normalization(const Normalization& normalization) {
    if (open_.contains("mean") && open_.contains("std")) {
      freeze("mean", literal_of(normalization.mean));
      freeze("std", literal_of(normalization.deviation));
    }
  }

  void freeze_defaults() {
    for (const auto& [name, values] : std::map(open_)) {
      if (!values.empty()) freeze(name, values);
    }
  }

  /// For the parameters that the sizes at the seam determine.
  void offer_values(const std::map<ValueRef, Dims>& values) {
    std::map<std::string, std::string> found;
    for (const auto& [input, elements] : values) {
      const std::string name(session().module().directory().port_name(input));
      if (const auto numbers = to_numbers(elements); numbers && open_.contains(name))
        found[name] = literal_of(*numbers);
    }
    for (const auto& [name, literal] : found) freeze(name, literal);
  }

  void require_parameters() const {
    if (open_.empty()) return;
    session().guard([&] {
      fail<BadRequest>("it needs a value for {}\n  hint: give it as {}:{}=...",
                       fmt::join(open_ | std::views::keys, " and "), escaped(session().path()),
                       fmt::join(open_ | std::views::keys, "=...,"));
    });
  }

  /// With its facts as its stored shapes, and up to date.
  std::shared_ptr<const Module> finish() const {  // NOLINT(*-use-nodiscard): it also infers.
    Session& own = session();
    own.guard([&] {
      own.transform([](Module& /*module*/, Inference& /*inference*/) {});
      own.infer();
    });
    return own.module_;
  }

 private:
  static Model load_part(const Session& main, const Part& part) {
    const std::vector<PartInfo> shipped = shipped_parts();
    const auto named = std::ranges::find(shipped, part.path, &PartInfo::name);
    Settings settings = main.settings();
    settings.undo_failed_edits = false;
    return load(part.path, settings, [&](const Listener& listener) {
      if (part.contents) return std::make_unique<Source>(*part.contents);
      if (named != shipped.end()) return std::make_unique<Source>(std::string(named->text));
      if (std::error_code ignored; part.path.find_first_of("./") == std::string::npos &&
                                   part.path != "-" &&
                                   !std::filesystem::exists(part.path, ignored)) {
        fail<BadRequest>("there is no such file or part\n  the parts are: {}",
                         fmt::join(shipped | std::views::transform(&PartInfo::name), ", "));
      }
      return settings.map_file ? Source::open(part.path) : Source::read(part.path, listener);
    });
  }

  void read_parameters() {
    const Module& module = session().module();
    const Metadata* entry = module.find_metadata(parameters_name);
    if (entry == nullptr) return;
    for (const auto range : std::views::split(as_text(module.data(entry->buffer)), ' ')) {
      const std::string_view item(range.begin(), range.end());
      const std::string_view name = item.substr(0, item.find('='));
      if (module.directory().named(GraphId(0), Directory::Among::inputs, name).first)
        open_[std::string(name)] = item.substr(std::min(name.size() + 1, item.size()));
    }
  }

  void freeze(const std::string& name, const std::string& values) {
    model_.freeze_input(name, values);
    open_.erase(name);
  }

  Model model_;
  /// The parameters without a value, and their defaults.
  std::map<std::string, std::string> open_;
};

void Model::Session::settle_input_sizes(const std::map<ValueRef, Dims>& sizes) {
  std::map<ValueRef, GivenInput> inputs;
  for (const auto& [input, dims] : sizes) {
    std::vector<GivenSize> now = given_->current(input).sizes;
    now.resize(dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].is_number()) now[axis] = {.number = dims[axis].number()};
    }
    inputs[input] = {.sizes = std::move(now)};
  }
  if (!inputs.empty()) resize().give_all(std::move(inputs));
  settle_sizes();
  infer();
}

std::vector<std::string> Model::Session::port_lines(const std::vector<std::string>& known) {
  infer();
  const std::set<std::string_view> old(known.begin(), known.end());
  std::vector<std::string> lines;
  for (const Side side : both_sides) {
    for (const Tensor port : port_tensors(*module_, entry, side)) {
      std::string line = describe_encoding(*module_, port, side);
      if (!old.contains(line)) lines.push_back(std::move(line));
    }
  }
  return lines;
}

void Model::Session::join(const Part& part, Side side, std::vector<PortPair>& pairs,
                          bool needs_all) {
  require_uncalled(*module_, entry);
  settle_input_sizes({});
  PartLoader loaded(*this, part);
  const bool is_prepended = side == Side::inputs;
  if (const Tensors inputs = port_tensors(*module_, entry, side); is_prepended && !inputs.empty()) {
    const Description own =
        entry.index() == 0 ? Description::read(*module_).value_or(Description{}) : Description{};
    const auto normalization =
        effective_normalization(own.inputs.empty() ? Record{} : own.inputs[0], inputs[0].value());
    if (normalization && inputs.size() == 1) loaded.offer_normalization(*normalization);
  }
  loaded.freeze_defaults();
  if (!is_prepended) loaded.require_parameters();
  loaded.finish();

  Session& first = is_prepended ? loaded.session() : *this;
  Session& second = is_prepended ? *this : loaded.session();
  const JoinedGraph main{*module_, entry, "the model"};
  const Seams seams(is_prepended ? loaded.graph() : main, is_prepended ? main : loaded.graph(),
                    pairs, needs_all);
  const auto settle = [&](Session& session, const std::map<ValueRef, Dims>& sizes) {
    try {
      session.settle_input_sizes(sizes);
    } catch (const Fault& fault) {
      if (!fault.locus) throw;
      seams.refuse_all(fault.what());
    }
  };
  const Seams::Demands demands = seams.demands();
  if (is_prepended && !demands.values.empty()) {
    seams.require_channels_last();
    loaded.offer_values(demands.values);
  }
  loaded.require_parameters();
  settle(first, demands.sizes);
  settle(second, seams.offers());

  const std::shared_ptr<const Module> joined = loaded.finish();
  GraphId absorbed;
  transform([&](Module& module, Inference& /*inference*/) {
    absorbed = absorb(module, joined, listener_);
    // Another signature may have got the same part.
    if (module.signatures.size() > 1) share_equal_weights(module, absorbed);
  });
  has_unjudged_changes = true;
  apply_patches(module_->format, [&](Editor& editor) {
    Module& module = editor.module();
    const auto first_input = [&] {
      const Tensors inputs = port_tensors(module, GraphId(0), Side::inputs);
      return inputs.empty() ? Dims{} : inputs[0].dims();
    };
    const Dims image = first_input();
    shaper::join(
        editor,
        {.main = entry, .side = side, .part = *joined, .absorbed = absorbed, .seams = seams},
        listener_);
    std::ranges::move(follow_attached_sizes(module, image, first_input()),
                      std::back_inserter(size_edits));
  });
}

void Model::Session::add_signature(const NewSignature& added) {
  PartLoader loaded(*this, added.part);
  loaded.freeze_defaults();
  loaded.require_parameters();
  const std::shared_ptr<const Module> joined = loaded.finish();
  if (joined->find_metadata(description_name) != nullptr) {
    loaded.session().listener().warn(fmt::format(
        "its {} is left out, as that can only describe the first signature", description_name));
  }
  has_unjudged_changes = true;
  transform([&](Module& module, Inference& /*inference*/) {
    const GraphId absorbed = absorb(module, joined, listener_);
    shaper::add_signature(module, added.key, *joined, absorbed);
    share_equal_weights(module, absorbed);
    compact_edited();
  });
}

std::vector<std::string> Model::Session::join(const Part& part, Side side,
                                              const Connections& connections) {
  std::vector<PortPair> pairs = connections.pairs;
  const std::vector<std::string> before = port_lines();
  join(part, side, pairs, true);
  return port_lines(before);
}

std::vector<std::string> Model::prepend(const Part& part, const Connections& connections) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] { return session_->join(part, Side::inputs, connections); });
}

std::vector<std::string> Model::append(const Part& part, const Connections& connections) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] { return session_->join(part, Side::outputs, connections); });
}

void Model::add_signature(const NewSignature& signature) {
  const Session::Transaction transaction(*session_);
  session_->guard([&] { session_->add_signature(signature); });
}

}  // namespace shaper
