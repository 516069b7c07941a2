#include "passes/edit/driver.h"

#include <algorithm>

#include "ir/validate.h"

namespace shaper {
namespace {

constexpr size_t most_firings_per_node = 256;
constexpr size_t firings_watched = 256;

/// Whether a visit is too expensive to make once for each of the node's operands and results.
bool is_costly(const Node& node) {
  constexpr size_t most_tensors = 16;
  return node.operands.size() + node.results.size() > most_tensors ||
         info(node.code).calls_subgraphs;
}

}  // namespace

Driver::Driver(Editor& editor, std::string_view stage, size_t rows, const Listener& listener)
    : editor_(editor), stage_(stage), listener_(listener), counts_(rows) {
  cap_ += firings_watched;
  listener.begin(stage);
  // Inlining copies a subgraph's nodes once for each call.
  allow_for(editor.inference().calls().called_size());
  for (const Graph& graph : editor.module().graphs) allow_for(graph.nodes().size());
}

void Driver::allow_for(size_t nodes) { cap_ += most_firings_per_node * nodes; }

void Driver::add_row(size_t index, const PatchRow& row) {
  const auto add_to = [index](std::vector<size_t>& rows) {
    rows.insert(std::ranges::upper_bound(rows, index), index);
  };
  for (const OpCode code : row.roots) add_to(by_root_[row_of(code)]);
  if (row.roots.empty()) std::ranges::for_each(by_root_, add_to);
}

// Every edit near a wide node or a call queues it again. Until the next round, which takes all
// those edits at once, it keeps its facts: edits preserve values, so they still hold.
void Driver::settle(absl::FunctionRef<void(Operator)> visit) {
  Worklist& worklist = editor_.inference().worklist();
  while (!worklist.empty()) {
    std::set<NodeRef> costly_ones_met;
    std::set<NodeRef> put_off;
    for (size_t done = 0; !worklist.empty(); ++done) {
      listener_.advance(stage_, done, done + worklist.size());
      const Operator op(editor_.module(), worklist.pop());
      if (op.node().erased) continue;
      if (is_costly(op.node()) && !costly_ones_met.insert(op.ref()).second) {
        put_off.insert(op.ref());
      } else if ((!worklist.take_stale(op.ref()) || update_if_it_fits(op.ref())) &&
                 !editor_.sweep(op.ref())) {
        visit(op);
      }
    }
    for (const NodeRef node : put_off) worklist.push_for_rewriting(node);
  }
}

// Merging two nodes can prove that a branch cannot run. Whether the model can keep out of it is
// for the inference after the edits to say.
bool Driver::update_if_it_fits(NodeRef node) {
  try {
    editor_.inference().update(node);
    return true;
  } catch (const NodeFault&) {
    if (editor_.inference().is_entry(node.graph)) throw;
    return false;
  }
}

void Driver::fired(size_t index, const PatchRow& row, [[maybe_unused]] GraphId graph) {
  ++counts_[index];
#ifndef NDEBUG
  self_check(row.name, [&] { validate_edited(editor_.module(), graph); });
#endif
  if (++firings_ + firings_watched > cap_) looping_.insert(row.name);
  if (firings_ > cap_)
    fail<InternalError>("these undo each other without end: {}", fmt::join(looping_, ", "));
}

}  // namespace shaper
