#include "passes/interface/join.h"

#include <unordered_map>

#include "passes/analysis/kinship.h"
#include "passes/edit/inliner.h"
#include "passes/edit/ports.h"
#include "passes/interface/conversions.h"
#include "passes/metadata/cut_mark.h"
#include "passes/metadata/entries.h"

namespace shaper {
namespace {

class Joiner {
 public:
  Joiner(Editor& editor, const Join& how, const Listener& listener)
      : editor_(editor),
        module_(editor.module()),
        how_(how),
        listener_(listener),
        is_prepended_(how.side == Side::inputs),
        description_(how.main.index() == 0 ? Description::read(how.part) : std::nullopt) {}

  void run() {
    if (is_prepended_) copy_returned_inputs();
    const size_t old_values = graph().values().size();
    const size_t old_nodes = graph().nodes().size();
    for (const Side side : both_sides)
      old_[index_of(side)] = port_tensors(module_, how_.main, side);
    stand_ins_ = ours(how_.side);
    add_part();
    put_in_order(old_nodes);
    name_tensors(old_values);
    // The signatures take their names from the tensors.
    std::map<ValueId, std::string_view> tensor_names;
    for (const NewPort& port : new_ports_) {
      tensor_names.emplace(port.tensor.id(), port.tensor.value().name);
      if (has_signature()) graph()[port.tensor.id()].name = port_name(port);
    }
    for (const Side side : both_sides) set_ports_at(side);
    for (const auto& [id, name] : tensor_names) graph()[id].name = name;
    module_.cached_directory.reset();
    restore_whole();
  }

 private:
  /// An input or output of the part that stays one.
  struct NewPort {
    Side side;
    size_t position;  ///< In the part.
    Tensor tensor;
  };

  static size_t index_of(Side side) { return static_cast<size_t>(side); }

  [[nodiscard]] Graph& graph() const { return module_[how_.main]; }
  [[nodiscard]] const Tensors& ours(Side side) const { return old_[index_of(side)]; }
  [[nodiscard]] Tensors theirs(Side side) const {
    return port_tensors(module_, how_.absorbed, side);
  }
  [[nodiscard]] bool has_signature() const {
    return std::ranges::count(module_.signatures, how_.main, &Signature::graph) > 0;
  }
  [[nodiscard]] std::string_view port_name(const NewPort& port) const {
    return port_names(how_.part, GraphId(0), port.side)[port.position];
  }
  /// The positions of the main graph's ports that vanish in the seam.
  [[nodiscard]] std::set<size_t> consumed() const {
    std::set<size_t> positions;
    for (const auto [output, input] : how_.seams.all()) {
      if (is_prepended_ || !how_.seams.keeps(output))
        positions.insert(is_prepended_ ? input : output);
    }
    return positions;
  }
  [[nodiscard]] Patch new_patch() const {
    return {editor_, {module_, {how_.main, NodeId{}}}, Purpose::required};
  }

  /// An output cannot be replaced by a tensor that has to be computed first.
  void copy_returned_inputs() {
    Patch patch = new_patch();
    const Tensors outputs = port_tensors(module_, how_.main, Side::outputs);
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (outputs[index].value().is_input) patch.set_output(index, patch.alias(outputs[index]));
    }
    editor_.apply(patch);
    graph().sort();
  }

  static Tensor converted_for(Patch& patch, Tensor output, Tensor input) {
    const std::optional<EdgeEncoding> encoding = encoding_of(input);
    return encoding ? convert(patch, output, *encoding) : output;
  }

  Tensor add_input(Patch& patch, Tensor inner) {
    Value value{.name = inner.value().name,
                .stored = inner.value().stored,
                .extras = inner.value().extras,
                .stored_type = inner.type(),
                .fact = inner.value().fact};
    // MediaPipe takes the stored numbers of dynamic sizes for the image's.
    const Tensor met = is_prepended_ && !how_.seams.all().empty()
                           ? ours(Side::inputs)[how_.seams.all()[0].input]
                           : Tensor{};
    if (image_axes(inner.shape()) && met.rank() == inner.rank() &&
        met.dims().back() == inner.dims().back())
      value.stored = module_.store(inner.shape(), met.value().stored);
    const Tensor input = patch.add(std::move(value));
    name_sizes(inner, input);
    return input;
  }

  /// Equal names would make equal sizes of those that the two models have named apart.
  void name_sizes(Tensor inner, Tensor input) {
    const auto& named = module_[how_.absorbed].size_names;
    if (!named.contains(inner.id())) return;
    SizeNames names = named.at(inner.id());
    for (const Tensor old : ours(Side::inputs)) {
      const auto taken = graph().size_names.find(old.id());
      for (std::string& name : names) {
        if (!name.empty() && taken != graph().size_names.end() &&
            std::ranges::count(taken->second, name) > 0)
          name += "_joined";
      }
    }
    graph().size_names[input.id()] = std::move(names);
  }

  /// What stands for each input of the part.
  Tensors arguments_for_part(Patch& patch) {
    const Tensors inputs = theirs(Side::inputs);
    Tensors arguments(inputs.size());
    for (const Seam& seam : how_.seams.all()) {
      if (!is_prepended_)
        arguments[seam.input] =
            converted_for(patch, ours(Side::outputs)[seam.output], inputs[seam.input]);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (const auto& [first, second] : how_.seams.shared_inputs()) {
        if (inputs[i].id() == (is_prepended_ ? first : second))
          arguments[i] = patch.tensor(is_prepended_ ? second : first);
      }
      if (arguments[i]) continue;
      arguments[i] = add_input(patch, inputs[i]);
      new_ports_.push_back({Side::inputs, i, arguments[i]});
    }
    return arguments;
  }

  void add_part() {
    Patch patch = new_patch();
    copies_ = move_subgraph(patch, how_.absorbed, arguments_for_part(patch));
    const Tensors outputs = theirs(Side::outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor result = patch.tensor(copies_[outputs[i].id().index()]);
      bool stays = true;
      for (const Seam& seam : how_.seams.all()) {
        if (!is_prepended_ || seam.output != i) continue;
        const Tensor input = ours(Side::inputs)[seam.input];
        stand_ins_[seam.input] = converted_for(patch, result, input);
        patch.forward(input, stand_ins_[seam.input]);
        stays = how_.seams.keeps(i);
      }
      // A port needs a tensor to itself, for its name.
      const bool is_taken = outputs[i].value().is_input ||
                            std::ranges::count(new_ports_, result, &NewPort::tensor) > 0;
      if (stays) new_ports_.push_back({Side::outputs, i, is_taken ? patch.alias(result) : result});
    }
    for (const NewPort& port : new_ports_) {
      if (port.side == Side::inputs) module_[port.tensor.ref()].is_input = true;
    }
    editor_.apply(patch);
  }

  /// So that the side effects of each model keep their order.
  void put_in_order(size_t old_nodes) {
    std::vector<NodeId> order = graph().schedule();
    std::vector<NodeId> added;
    for (size_t node = old_nodes; node < graph().nodes().size(); ++node) added.emplace_back(node);
    order.insert(is_prepended_ ? order.begin() : order.end(), added.begin(), added.end());
    graph().reorder(std::move(order));
  }

  /// The part's tensors get their own names back where those are free. A port's name goes before
  /// that of a tensor inside.
  void name_tensors(size_t old_values) {
    std::set<ValueId> staying;
    for (const Side side : both_sides) {
      for (const Tensor port : ours(side)) staying.insert(port.id());
    }
    for (const size_t position : consumed()) staying.erase(ours(how_.side)[position].id());
    std::unordered_map<std::string_view, ValueId> bearers;
    for (const ValueId id : ValueId::first(old_values)) bearers.emplace(graph()[id].name, id);
    const auto give = [&](ValueId id, std::string name) {
      while (!name.empty() && bearers.contains(name)) name += "_1";
      graph()[id].name = module_.storage.keep(std::string_view(name));
      bearers[graph()[id].name] = id;
    };
    std::set<ValueId> named;
    for (const NewPort& port : new_ports_) {
      if (!named.insert(port.tensor.id()).second) continue;
      const std::string_view name =
          has_signature() ? theirs(port.side)[port.position].value().name : port_name(port);
      const auto other = bearers.find(name);
      if (other != bearers.end() && !staying.contains(other->second)) {
        give(other->second, std::string(name));
        bearers.erase(name);
      }
      give(port.tensor.id(), std::string(name));
      staying.insert(port.tensor.id());
    }
    const Graph& part = module_[how_.absorbed];
    for (const ValueId inner : part.value_ids()) {
      const ValueId copy = copies_[inner.index()];
      if (copy && copy.index() >= old_values && !named.contains(copy) && !part[inner].is_input &&
          !part[inner].name.empty() && bearers.emplace(part[inner].name, copy).second)
        graph()[copy].name = part[inner].name;
    }
  }

  void set_ports_at(Side side) {
    std::vector<PortHistory> added;
    for (const NewPort& port : new_ports_) {
      if (port.side != side) continue;
      const bool is_described = description_ && description_->ports(side).size() ==
                                                    ports_of(how_.part[GraphId(0)], side).size();
      added.push_back({.tensor = port.tensor,
                       .own = is_described ? description_->ports(side)[port.position] : Record{}});
    }
    std::vector<PortHistory> ports =
        port_histories(module_, how_.main, side, ports_of(graph(), side));
    size_t place = ports.size();
    if (side == how_.side) {
      const std::set<size_t> connected = consumed();
      find_kin(side, is_prepended_ ? Flow::upstream : Flow::downstream, stand_ins_, added);
      if (is_prepended_ && how_.main.index() == 0) check_images(connected, added);
      std::erase_if(ports,
                    [&](const auto& port) { return connected.contains(*port.old_position); });
      if (!connected.empty()) place = *connected.begin();
    }
    ports.insert(ports.begin() + static_cast<ptrdiff_t>(place), added.begin(), added.end());
    set_ports(module_, how_.main, side, ports, listener_);
    if (description_) adopt_descriptions(module_, side, ports, how_.part);
  }

  /// Once a cut model has all of its outputs again, they get their old order.
  void restore_whole() {
    const Tensors outputs = port_tensors(module_, how_.main, Side::outputs);
    std::vector<ValueId> ordered;
    for (const std::string_view name : how_.seams.whole()) {
      const auto found =
          std::ranges::find(outputs, name, [](Tensor each) { return each.value().name; });
      if (found == outputs.end()) return;
      ordered.push_back(found->id());
    }
    if (ordered.empty()) return;
    drop_metadata(module_, cut_mark_name);
    if (std::ranges::is_permutation(ordered, graph().outputs()))
      set_ports(module_, how_.main, Side::outputs, ordered, listener_);
  }

  /// For the described images that the part computes in a way that is not understood.
  void check_images(const std::set<size_t>& connected,
                    const std::vector<PortHistory>& added) const {
    const std::optional<Description> own = Description::read(module_);
    for (const size_t position : connected) {
      if (!own || position >= own->inputs.size() || !stated_normalization(own->inputs[position]) ||
          std::ranges::count(added, position, &PortHistory::old_position) > 0)
        continue;
      if (own->custom_options(module_, detector_entry))
        refuse_for_description("its anchors are for an image that the part may crop or move");
      if (std::ranges::any_of(added, is_informative, &PortHistory::own)) continue;
      listener_.warn(
          "the metadata loses its normalisation, as the part does more than scale the pixels\n"
          "  hint: --normalize states that of the new input");
    }
  }

  Editor& editor_;
  Module& module_;
  const Join& how_;
  const Listener& listener_;
  bool is_prepended_;
  std::optional<Description> description_;  ///< The part's.
  std::array<Tensors, 2> old_;
  /// For each old port on the side of the seam, the tensor that now has its numbers.
  Tensors stand_ins_;
  std::vector<ValueId> copies_;  ///< Of the part's tensors.
  std::vector<NewPort> new_ports_;
};

}  // namespace

void join(Editor& editor, const Join& how, const Listener& listener) {
  Joiner(editor, how, listener).run();
}

}  // namespace shaper
