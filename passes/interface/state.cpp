#include "passes/interface/state.h"

#include "ir/tensor/quantization.h"
#include "passes/edit/recurrent/steps.h"
#include "passes/interface/state_ports.h"
#include "passes/lower/variables.h"

namespace shaper {
namespace {

using enum OpCode;
using lower::VariableName;

/// The custom operators that are known to keep state within their kernels.
constexpr auto stateful_kernels = std::to_array<std::string_view>(
    {"CIRCULAR_BUFFER", "SignalDelay", "SignalFilterBankSpectralSubtraction", "SignalFramer",
     "SignalOverlapAdd", "SignalStacker", "odml.update_kv_cache"});

bool uses_variable(Operator op) {
  return op.is(READ_VARIABLE) || op.is(ASSIGN_VARIABLE) ||
         std::ranges::any_of(op.operands(), [](Tensor each) { return each.value().is_variable(); });
}

/// The number that all of a constant's elements are, as it is stored.
std::string sole_element(Tensor constant) {
  const Bytes data = constant.data();
  const size_t width = byte_width(constant.type());
  if (std::ranges::all_of(data, std::logical_not{})) return "0";
  require((constant.is_float() || integer_range(constant.type())) && width > 0 &&
              std::ranges::equal(data.subspan(width), data.first(data.size() - width)),
          "its variable starts from unequal elements, which the model would lose");
  return constant.is_float() ? fmt::to_string(constant.floats()->front())
                             : fmt::to_string(load_integer(constant.type(), data.data()));
}

class StateExposer {
 public:
  explicit StateExposer(Editor& editor)
      : editor_(editor), module_(editor.module()), ports_(module_) {}

  std::vector<std::string> run(const Listener& listener) {
    for_each_operator(&StateExposer::take_first_values);
    for_each_operator(&StateExposer::survey);
    for_each_operator(&StateExposer::expose);
    for (const auto& [place, value] : assigned_) {
      if (const auto state = states_.find(place.second); state != states_.end())
        ports_.add_output(state->second, value);
    }
    return ports_.finish(listener);
  }

 private:
  /// A variable within one subgraph.
  using Place = std::pair<GraphId, VariableName>;

  void for_each_operator(void (StateExposer::*visit)(Operator)) {
    for (const GraphId graph : module_.graph_ids()) {
      if (setups_.contains(graph)) continue;
      for (const NodeId node : module_[graph].schedule()) {
        const Operator op(module_, {graph, node});
        try {
          if (!op.node().erased) (this->*visit)(op);
        } catch (const DeadEnd& end) {
          fail_at(locus_of(module_, op.ref()), "cannot expose the state of {}: {}",
                  describe(module_, op.ref()), end.what());
        }
      }
    }
  }

  /// A CALL_ONCE that only fills hash tables stays.
  void take_first_values(Operator op) {
    if (!op.is(CALL_ONCE)) return;
    const GraphId setup = op.node().callees().front();
    if (std::ranges::count(module_[setup].nodes(), VAR_HANDLE, &Node::code) == 0) return;
    first_values_.merge(lower::assigned_constants(module_, setup));
    setups_.insert(setup);
    Patch patch(editor_, op, Purpose::required);
    patch.erase(op);
    editor_.apply(patch);
  }

  void survey(Operator op) {
    require(!op.is(CUSTOM) || std::ranges::count(stateful_kernels, op.node().custom_name) == 0,
            "its kernel keeps that to itself");
    if (!uses_variable(op)) return;
    require(editor_.inference().is_entry(op.ref().graph), "it lies in a called subgraph");
    if (op.is(ASSIGN_VARIABLE)) written_.insert(place_of(op).second);
  }

  void expose(Operator op) {
    if (op.is(VAR_HANDLE)) editor_.sweep(op.ref());
    if (!uses_variable(op)) return;
    Patch patch(editor_, op, Purpose::required);
    if (op.is(READ_VARIABLE)) {
      expose_read(patch, op);
    } else if (op.is(ASSIGN_VARIABLE)) {
      // The tensor itself may be an input or an output, or go into several variables.
      latest_[place_of(op)] = op[Role::input];
      assigned_[place_of(op)] = patch.alias(op[Role::input]);
      patch.erase(op);
    } else {
      expose_layer(patch, op);
    }
    editor_.apply(patch);
  }

  [[nodiscard]] Place place_of(Operator op) const {
    return {op.ref().graph, lower::variable_of(module_, op[Role::variable])};
  }

  void expose_read(Patch& patch, Operator op) {
    const Place place = place_of(op);
    Tensor& value = latest_[place];
    if (!value) value = value_at_start(patch, op.result(), place.second);
    require(same_encoding(value, op.result()), "it reads its variable in another type or scale");
    patch.erase(op);
    patch.forward(op.result(), value);
  }

  Tensor value_at_start(Patch& patch, Tensor read, const VariableName& variable) {
    const Tensor first = first_values_[variable];
    if (!written_.contains(variable)) {
      require(static_cast<bool>(first), "nothing gives its variable a value");
      // A variable holds bytes, which the reader's scale gives their meaning.
      return patch.view(first, first.dims(), first.type() == read.type() ? read : first);
    }
    Fact fact{.shape = read.shape(), .type = read.type()};
    require(fact.shape.has_value(), "its variable has no fixed rank");
    if (!states_.contains(variable)) {
      std::string start = first ? sole_element(first) : "0";
      if (first && !is_static(fact.shape))
        start += fmt::format(" in the shape [{}]", fmt::join(*to_numbers(first.dims()), ","));
      states_[variable] = ports_.add_state(fact, "the variable " + quote(variable.second), start);
    }
    const Record encoding =
        read.is_quantized() ? Quantization(read.value()).copy(module_.storage) : Record{};
    return ports_.add_input(patch, states_[variable], fact, encoding,
                            (first ? first : read).value().stored);
  }

  void expose_layer(Patch& patch, Operator op) {
    const auto network = recurrent::network_of(op);
    require(network.has_value(), "it is no recurrent layer of a known kind");
    std::vector<size_t> states;
    Tensors inputs;
    for (const Tensor old : network->states()) {
      require(recurrent::is_private_state(old),
              "each state must be a variable that starts at zero, and that nothing else sees");
      const bool is_cell =
          network->kind == recurrent::Network::Kind::lstm && states.size() % 2 == 1;
      const Fact fact{.shape = recurrent::state_dims(*network, old), .type = TensorType::FLOAT32};
      const std::string origin =
          fmt::format("the {} of {}", is_cell ? "cell" : "state", describe(module_, op.ref()));
      states.push_back(ports_.add_state(fact, origin, "0"));
      inputs.push_back(ports_.add_input(patch, states.back(), fact));
    }
    const Tensors last =
        recurrent::decompose(patch, *network, recurrent::Steps::looped_if_long, inputs);
    // The state after a single step may be the layer's result itself.
    for (size_t i = 0; i < states.size(); ++i)
      ports_.add_output(states[i], network->time_axis ? last[i] : patch.alias(last[i]));
  }

  Editor& editor_;
  Module& module_;
  StatePorts ports_;
  std::set<GraphId> setups_;
  std::map<VariableName, Tensor> first_values_;
  std::set<VariableName> written_;
  std::map<VariableName, size_t> states_;  ///< Those that a call reads before it assigns them.
  std::map<Place, Tensor> latest_;
  std::map<Place, Tensor> assigned_;
};

}  // namespace

std::vector<std::string> expose_state(Editor& editor, const Listener& listener) {
  return StateExposer(editor).run(listener);
}

}  // namespace shaper
