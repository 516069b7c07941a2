#include "passes/edit/stopwatch.h"

#include <algorithm>

#include "passes/edit/editor.h"
#include "passes/target/speed/estimate.h"

namespace shaper {

Stopwatch::Stopwatch(const Patch& patch)
    : editor_(patch.editor()),
      outer_(std::exchange(editor_.stopwatch_, this)),
      graph_(patch.graph_id()),
      first_new_(patch.start_ ? patch.start_->node : patch.graph().nodes().size()) {}

Stopwatch::~Stopwatch() { editor_.stopwatch_ = outer_; }

void Stopwatch::note(NodeId node) {
  if (node.index() >= first_new_) return;
  const double time = speed::estimate(editor_.target(), {editor_.module(), {graph_, node}});
  for (Stopwatch* each = this; each != nullptr && node.index() < each->first_new_;
       each = each->outer_)
    each->noted_.emplace_back(node, time);
}

Stopwatch::Reading Stopwatch::read() const {
  Reading reading;
  const auto add = [&](NodeId node) {
    const Operator op(editor_.module(), {graph_, node});
    if (!op.node().erased) reading.after += speed::estimate(editor_.target(), op);
  };
  auto old = noted_;
  std::ranges::stable_sort(old, {}, [](const auto& each) { return each.first; });
  for (size_t i = 0; i < old.size(); ++i) {
    if (i > 0 && old[i].first == old[i - 1].first) continue;
    reading.before += old[i].second;
    add(old[i].first);
  }
  for (size_t node = first_new_; node < editor_.module()[graph_].nodes().size(); ++node)
    add(NodeId(node));
  return reading;
}

std::string to_string(Stopwatch::Reading reading) {
  return fmt::format("from about {:.1f} to {:.1f} microseconds", reading.before / 1000,
                     reading.after / 1000);
}

}  // namespace shaper
