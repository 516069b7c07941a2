#include "passes/resize/update.h"

#include "passes/infer/inference.h"

namespace shaper::resize {
namespace {

bool may_be_equal(const Shape& found, const Dims& planned) {
  return !found || std::ranges::equal(*found, planned, [](Dim a, Dim b) {
    return a == b || decide(equal(a, b)) != Answer::no;
  });
}

class Updater {
 public:
  Updater(Editor& editor, Plan& plan, GraphId id)
      : editor_(editor),
        module_(editor.module()),
        plan_(plan),
        id_(id),
        patch_(editor, {module_, {id, NodeId(0)}}, Purpose::required) {}

  void run() {
    Graph& graph = module_[id_];
    graph.sort();
    for (const ValueId value : graph.value_ids()) {
      if (graph[value].is_input || graph[value].is_variable()) give_sizes({id_, value});
    }
    for (const NodeId node : std::vector(graph.schedule())) {
      if (!graph[node].erased) update({module_, {id_, node}});
    }
    graph.sort();
  }

 private:
  void give_sizes(ValueRef ref) {
    Value& value = module_[ref];
    if (const Dims* sizes = plan_.changed_sizes(ref)) {
      if (value.is_variable() && !is_static(*sizes))
        fail_at<Refusal>(locus_of(module_, ref), "{}: it is state, whose sizes must be numbers",
                         describe(module_, ref));
      value.fact = {.shape = *sizes, .type = value.fact.type, .visited = true};
      value.stored = module_.store(*sizes, value.stored);
    }
    if (value.fact.shape) patch_.offer({module_, ref}, *value.fact.shape);
  }

  void update(Operator op) {
    absl::InlinedVector<std::pair<Tensor, Shape>, 1> expected;
    for (size_t index = 0; index < op.node().results.size(); ++index) {
      const Tensor result = op.result(index);
      if (result.value().fact.shape) expected.emplace_back(result, plan_.sizes(result));
    }
    const bool was_warned_of = editor_.inference().warned().contains(op.ref());
    patch_.move_to(op);
    if (info(op.code()).calls_subgraphs) editor_.inference().rule().memo().clear();
    const Revision* revision = plan_.revision(op.ref());
    if (revision == nullptr) {
      editor_.inference().update(op.ref());
    } else {
      revision->replace ? revision->replace(patch_) : revise(op, *revision);
      editor_.apply(patch_);
    }
    if (!was_warned_of && editor_.inference().warned().contains(op.ref()))
      refuse(op, "{}", editor_.inference().notes().at(op.ref()).warnings[0]);
    for (const auto& [result, sizes] : expected) {
      if (!may_be_equal(result.value().fact.shape, *sizes)) {
        refuse(Operator(module_, {id_, result.value().producer}),
               "its result would have the shape {}, and its readers need {}",
               to_string(result.shape()), to_string(sizes));
      }
      patch_.offer(result, *sizes);
      patch_.offer(result, result.dims());
    }
  }

  void revise(Operator op, const Revision& revision) {
    Tensors operands = op.operands();
    if (op.is(OpCode::RESHAPE)) operands.resize(2);
    Record options = revision.make_options ? revision.make_options(patch_) : op.node().options;
    std::map<size_t, Dims> patches;
    for (const Amendment& change : revision.amendments) {
      if (change.option.empty()) {
        add_entry(op, change, patches);
        continue;
      }
      const TableType& type = *info(op.code()).options;
      options = module_.storage.edited(type, options, [&](TableWriter& writer) {
        writer.scalar(type.find(change.option)->slot, change.value.offset());
      });
      if (!change.is_listed) continue;
      plan_.note(op, std::string(change.option), to_string(change.old_value),
                 to_string(change.value));
    }
    for (const auto& [slot, patch] : patches) operands[slot] = patched(op, slot, patch);
    for (const auto& [slot, make] : revision.operands) operands[slot] = make(patch_);
    if (op.is(OpCode::RESHAPE) && operands[1] != op[Role::target])
      options = patch_.reshape_options(operands[1]);
    patch_.change(op, operands, options);
  }

  /// Leaves out an entry that the model works out rightly by itself.
  static void add_entry(Operator op, const Amendment& change, std::map<size_t, Dims>& patches) {
    const Dims entries = held_entries(op, change.slot);
    const Dim entry = entries[change.entry];
    if (entry == change.value) return;
    if (entry.is_number() && change.old_value.is_number() && entry != change.old_value) {
      refuse(op, "it computes {} in its {}, and its readers need {}", to_string(entry),
             info(op.code()).operand_name(change.slot), to_string(change.value));
    }
    patches.try_emplace(change.slot, unknown_dims(entries.size())).first->second[change.entry] =
        change.value;
  }

  Tensor patched(Operator op, size_t slot, const Dims& patch) {
    const Dims old = held_entries(op, slot);
    Dims now = old;
    std::ranges::transform(patch, old, now.begin(),
                           [](Dim given, Dim kept) { return given.is_unknown() ? kept : given; });
    plan_.note_operand(op, slot, to_string(old), to_string(now));
    const Tensor list = op.operand(slot);
    const bool is_computed = list.value().producer && list.type() == TensorType::INT32;
    try {
      if (op.is(OpCode::RESHAPE) && (is_static(old) || !(is_computed || list.value().is_input)))
        return patch_.reshape_target(now);
      return patch_.patched(list, patch);
    } catch (const Fault& fault) {
      refuse(op, "its {} must become {}, but {}", info(op.code()).operand_name(slot),
             to_string(now), fault.what());
    }
  }

  Editor& editor_;
  Module& module_;
  Plan& plan_;
  GraphId id_;
  Patch patch_;
};

}  // namespace

void update_graphs(Editor& editor, Plan& plan, const std::vector<GraphId>& graphs) {
  for (const GraphId id : graphs) Updater(editor, plan, id).run();
}

}  // namespace shaper::resize
