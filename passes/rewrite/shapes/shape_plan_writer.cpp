// Writes a ShapePlan into its graph. A changed operator is made anew beside the old one, which goes
// with the old views once nothing reads them.

#include "passes/edit/reshape_target.h"
#include "passes/rewrite/shapes/shape_plan.h"

namespace shaper::rewrite {

class ShapePlan::Writer {
 public:
  explicit Writer(ShapePlan& plan) : plan_(plan), patch_(plan.patch_) {}

  void write() {
    for (const NodeId node : std::vector(plan_.pass_.graph().schedule())) {
      const Operator op = plan_.at(node);
      if (op.node().erased) continue;
      patch_.move_to(op);
      const auto candidate = plan_.candidates_.find(node.index());
      if (candidate != plan_.candidates_.end() && candidate->second.is_changed) {
        remake(op, candidate->second);
      } else {
        reconnect(op);
      }
      for (size_t index = 0; index < op.node().results.size(); ++index) {
        const Tensor result = op.result(index);
        if (result.value().is_output()) replace(result, in_shape(result, result.shape()));
      }
    }
  }

 private:
  [[nodiscard]] bool is_changed(Tensor first) const {
    const auto aliases = plan_.alias_sets_.find(first.id().index());
    return versions_.contains(first.id().index()) ||
           (aliases != plan_.alias_sets_.end() && aliases->second.is_changed);
  }

  void replace(Tensor old, Tensor with) {
    if (old != with) patch_.forward(old, with);
  }

  Tensor constant_in_shape(Tensor constant, const Dims& dims) {
    patch_.budget().note_shared(constant.buffer());
    return patch_.view(constant, dims);
  }

  /// What stands for a tensor of the old graph, in this shape.
  Tensor in_shape(Tensor old, const Shape& shape) {
    if (!old || !shape) return old;
    if (old.is_plain_constant()) return old.shape() == shape ? old : constant_in_shape(old, *shape);
    const Tensor first = plan_.first_of(old);
    if (!is_changed(first)) return old;
    auto& versions = versions_[first.id().index()];
    if (versions.empty()) versions.emplace_back(*first.shape(), first);
    for (const auto& [dims, version] : versions) {
      if (dims == shape) return version;
    }
    const auto target = portable_target(shape);
    if (!target) return old;
    return versions.emplace_back(*shape, patch_.reshape_by(versions[0].second, *target)).second;
  }

  void reconnect(Operator op) {
    const Tensors old = op.operands();
    Tensors operands = old;
    // A view that is to go still needs its input, in case it has to stay.
    for (size_t slot = plan_.is_view(op.ref().node) ? 1 : 0; slot < old.size(); ++slot)
      operands[slot] = in_shape(old[slot], old[slot].shape());
    if (operands != old) patch_.change(op, operands, op.node().options);
  }

  void remake(Operator op, const Candidate& candidate) {
    Tensors operands = op.operands();
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      if (operands[slot].shape())
        operands[slot] = in_shape(operands[slot], candidate.now.shapes[slot]);
    }
    const Tensors made = candidate.flexible->copy(patch_, candidate.now, operands);
    for (size_t index = 0; index < op.node().results.size(); ++index) {
      const Tensor old = op.result(index);
      const Dims& shape = candidate.now.shapes[operands.size() + index];
      versions_[old.id().index()] = {{shape, made[index]}};
      if (old.shape() == shape && !old.value().is_output()) replace(old, made[index]);
    }
  }

  ShapePlan& plan_;
  Patch& patch_;
  /// By an alias set's first tensor: what holds it in each shape, starting with the producer's.
  std::unordered_map<size_t, std::vector<std::pair<Dims, Tensor>>> versions_;
};

void ShapePlan::write() { Writer(*this).write(); }

bool ShapePlan::ban_causes(const Objections& objections, bool bans_all_shapes, Bans& bans) {
  const size_t count = bans.size();
  const auto ban = [&](NodeId node) {
    const auto candidate = candidates_.find(node.index());
    if (candidate == candidates_.end() || !candidate->second.is_changed) return false;
    bans.emplace(node,
                 bans_all_shapes ? std::nullopt : std::optional(candidate->second.now.shapes));
    return true;
  };
  for (const Objection& objection : objections) {
    if (ban(objection.place)) continue;
    // An operator that stays has got another neighbour.
    const Operator op = at(objection.place);
    for (size_t port = 0; port < op.node().operands.size() + op.node().results.size(); ++port) {
      const Tensor tensor = at_port(op, port);
      const auto aliases =
          tensor ? alias_sets_.find(first_of(tensor).id().index()) : alias_sets_.end();
      if (aliases == alias_sets_.end()) continue;
      for (const Port other : aliases->second.ports) ban(other.node);
    }
  }
  return bans.size() > count;
}

bool ShapePlan::carry_out(const Pass& pass, absl::FunctionRef<void(ShapePlan&)> search) {
  constexpr int most_searches = 8;
  constexpr int searches_for_other_shapes = 4;
  if (pass.graph().schedule().empty()) return false;
  Bans bans;
  for (int round = 0; round < most_searches; ++round) {
    Patch patch(pass.editor, pass.at(pass.graph().schedule().front()), pass.purpose);
    ShapePlan plan(pass, patch, bans);
    search(plan);
    if (!plan.is_changed_) return false;
    plan.write();
    const Verdict verdict = pass.editor.apply(patch);
    if (verdict || !plan.ban_causes(verdict.refused, round >= searches_for_other_shapes, bans))
      return verdict.is_applied;
    pass.graph().sort();
  }
  return false;
}

}  // namespace shaper::rewrite
