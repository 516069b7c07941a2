// Writes a ShapePlan into its graph. A changed operator is made anew beside the old one, which goes
// with the old views once nothing reads them.

#include "passes/edit/reshape_target.h"
#include "passes/rewrite/shapes/shape_plan.h"

namespace shaper::rewrite {

class ShapePlan::Writer {
 public:
  explicit Writer(ShapePlan& plan) : plan_(plan), rewriter_(plan.rewriter_) {}

  void write() {
    for (const NodeId node : std::vector(rewriter_.module()[plan_.graph_].schedule())) {
      const Operator op = plan_.at(node);
      if (op.node().erased) continue;
      rewriter_.begin(op.ref());
      const auto site = plan_.sites_.find(node.index());
      if (site != plan_.sites_.end() && site->second.is_changed) {
        remake(op, site->second);
      } else {
        reconnect(op);
      }
      for (size_t index = 0; index < op.node().results.size(); ++index) {
        const Tensor result = op.result(index);
        if (result.value().is_output()) replace_later(result, in_shape(result, result.shape()));
      }
    }
    for (const auto& [old, with] : replacements_) rewriter_.replace(old, with);
  }

 private:
  [[nodiscard]] bool is_changed(Tensor first) const {
    const auto bundle = plan_.bundles_.find(first.id().index());
    return versions_.contains(first.id().index()) ||
           (bundle != plan_.bundles_.end() && bundle->second.is_changed);
  }

  void replace_later(Tensor old, Tensor with) {
    if (old != with) replacements_.emplace_back(old, with);
  }

  Tensor constant_in_shape(Tensor constant, const Dims& dims) {
    Value value = constant.value();
    value.stored = rewriter_.module().store(dims);
    value.fact.shape = dims;
    rewriter_.budget().note_shared(constant.buffer());
    return rewriter_.add_copy(value);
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
    return versions.emplace_back(*shape, rewriter_.reshape(versions[0].second, *target)).second;
  }

  void reconnect(Operator op) {
    const std::vector<Tensor> old = op.operands();
    std::vector<Tensor> operands = old;
    // A view that is to go still needs its input, in case it has to stay.
    for (size_t slot = plan_.is_view(op.ref().node) ? 1 : 0; slot < old.size(); ++slot)
      operands[slot] = in_shape(old[slot], old[slot].shape());
    if (operands != old) rewriter_.change(op, operands, op.node().options);
  }

  void remake(Operator op, const Site& site) {
    std::vector<Tensor> operands = op.operands();
    for (size_t slot = 0; slot < operands.size(); ++slot) {
      if (operands[slot].shape()) operands[slot] = in_shape(operands[slot], site.now.shapes[slot]);
    }
    const Record options = site.flexible->restate(rewriter_, site.now, operands);
    const Operator made = rewriter_.add_like(op, operands, options);
    for (size_t index = 0; index < op.node().results.size(); ++index) {
      const Tensor old = op.result(index);
      const Dims& shape = site.now.shapes[operands.size() + index];
      versions_[old.id().index()] = {{shape, made.result(index)}};
      if (old.shape() == shape && !old.value().is_output()) replace_later(old, made.result(index));
    }
  }

  ShapePlan& plan_;
  Rewriter& rewriter_;
  /// By a bundle's first tensor: what holds it in each shape, starting with the producer's.
  std::unordered_map<size_t, std::vector<std::pair<Dims, Tensor>>> versions_;
  std::vector<std::pair<Tensor, Tensor>> replacements_;
};

bool ShapePlan::write() {
  if (is_changed_) Writer(*this).write();
  return is_changed_;
}

}  // namespace shaper::rewrite
