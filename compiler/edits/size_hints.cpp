// The nearest shapes that work, for a resize that is refused.
//
// Plans are quick, and find the candidates. Each is then carried out on a copy of the model and
// judged as saving would, so that no hint is printed which has not been tried.

#include "compiler/hints.h"
#include "compiler/session.h"
#include "ir/lookup.h"
#include "passes/resize/request.h"

namespace shaper {
namespace {

using Shapes = std::vector<InputShape>;
using Prospect = resize::SizeTrials::Prospect;

/// How far from a refused size the search goes.
constexpr int64_t widest_search = 64;

std::string as_option(const Shapes& shapes) {
  std::vector<std::string> texts;
  for (const auto& [input, sizes] : shapes)
    texts.push_back(input + (input.empty() ? "" : ":") + spell_given_sizes(sizes));
  return "--resize " + quote(fmt::to_string(fmt::join(texts, ",")));
}

}  // namespace

class Model::Session::SizeHints {
 public:
  SizeHints(Session& session, const Shapes& shapes, const std::vector<std::string>& keys,
            const resize::Choices& choices)
      : session_(session),
        module_(session.amend()),
        asked_(shapes),
        keys_(keys),
        choices_(choices),
        graphs_(session.resized_graphs(keys)),
        trials_(module_, matched(shapes)) {
    for (size_t shape = 0; shape < shapes.size(); ++shape) add_axes(shape);
  }

  std::string run() {
    if (std::string hint = hint_for_layout(); !hint.empty()) return hint;
    Shapes own = asked_;
    for (const AxisGroup& group : groups_) group.set(own, group.old);
    std::array candidates{asked_, asked_};
    std::string stuck;
    for (const AxisGroup& group : groups_) {
      if (judge(own, group, group.wanted) != Prospect::refused) continue;
      auto below = nearest(own, group, -1);
      const auto above = nearest(own, group, 1);
      if (!below && !above) below = smaller(own, group);
      if (!below && !above) {
        stuck +=
            fmt::format("\n  note: no size near {} was found for {}, which the model has at {}",
                        group.wanted, group.name, group.old);
      }
      group.set(candidates[0], below.value_or(above.value_or(group.old)));
      group.set(candidates[1], above.value_or(below.value_or(group.old)));
    }
    std::string hints;
    std::set<std::string> seen{as_option(asked_), as_option(own)};
    for (const Shapes& candidate : candidates) {
      if (seen.insert(as_option(candidate)).second) hints += hint_if_it_works(candidate);
    }
    return stuck + hints;
  }

 private:
  /// The axes of a request that had one size and are to get one other. They are varied together.
  struct AxisGroup {
    int64_t old = 0;
    int64_t wanted = 0;
    std::vector<std::pair<size_t, size_t>> places;  ///< A shape of the request, and its axis.
    std::string name;                               ///< Of the first, for a message.

    void set(Shapes& shapes, int64_t size) const {
      for (const auto& [shape, axis] : places) shapes[shape].sizes[axis].number = size;
    }
  };

  [[nodiscard]] resize::NewShapes matched(const Shapes& shapes) const {
    resize::NewShapes all = resize::match_inputs(module_, graphs_, shapes);
    resize::take_unit_batches(module_, all);
    return all;
  }

  [[nodiscard]] ValueRef input_of(size_t shape) const {
    const InputShape& asked = asked_[shape];
    return asked.input.empty() ? ValueRef{graphs_[0], module_[graphs_[0]].inputs()[shape]}
                               : resize::match_inputs(module_, graphs_, {asked}).begin()->first;
  }

  /// For images that are given with their channels at the other end than the model has them.
  [[nodiscard]] std::string hint_for_layout() const {
    Shapes shapes = asked_;
    std::string_view end;
    for (size_t shape = 0; shape < shapes.size(); ++shape) {
      auto& sizes = shapes[shape].sizes;
      const Dims dims = Tensor(module_, input_of(shape)).dims();
      if (dims.size() != 4 || sizes.size() != 4) continue;
      const auto belongs_at = [&](size_t given, size_t own) {
        const auto channels = dims[own].number();
        return channels && sizes[given].number == channels && sizes[own].number != channels;
      };
      const bool is_first = belongs_at(3, 1);
      if (is_first == belongs_at(1, 3)) continue;
      std::rotate(sizes.begin() + 1, sizes.begin() + (is_first ? 3 : 2), sizes.end());
      end = is_first ? "first" : "last";
    }
    const std::string hint = end.empty() ? "" : hint_if_it_works(shapes);
    return hint.empty() ? "" : fmt::format("\n  note: the model has its channels {}{}", end, hint);
  }

  void add_axes(size_t shape) {
    const InputShape& asked = asked_[shape];
    const ValueRef input = input_of(shape);
    const Dims dims = Tensor(module_, input).dims();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const auto old = dims[axis].number();
      const auto wanted = asked.sizes[axis].number;
      const bool is_unit_batch = axis == 0 && old == 1 && dims.size() > 1;
      if (!old || !wanted || old == wanted || is_unit_batch) continue;
      auto group = std::ranges::find_if(
          groups_, [&](const AxisGroup& each) { return each.old == old && each.wanted == wanted; });
      if (group == groups_.end()) {
        group = groups_.insert(
            group, {.old = *old,
                    .wanted = *wanted,
                    .name = fmt::format("axis {} of {}", axis, describe_port(module_, input))});
      }
      group->places.emplace_back(shape, axis);
    }
  }

  /// With all other sizes as they were.
  Prospect judge(Shapes shapes, const AxisGroup& group, int64_t size) {
    group.set(shapes, size);
    return trials_.judge(matched(shapes), choices_);
  }

  /// The nearest that raises no question, or else the nearest. The model's own is no news.
  std::optional<int64_t> nearest(const Shapes& own, const AxisGroup& group, int64_t step) {
    std::optional<int64_t> asking;
    for (int64_t distance = 1; distance <= widest_search; ++distance) {
      const int64_t size = group.wanted + step * distance;
      if (size < 2 || size > max_size || size == group.old) continue;
      const Prospect prospect = judge(own, group, size);
      if (prospect == Prospect::fits) return size;
      if (prospect == Prospect::asks && !asking) asking = size;
    }
    return asking;
  }

  /// For a size that is far beyond what learned positions allow.
  std::optional<int64_t> smaller(const Shapes& own, const AxisGroup& group) {
    const int64_t size = group.old - 1;
    const bool works =
        size > 1 && size < group.wanted && judge(own, group, size) != Prospect::refused;
    return works ? std::optional(size) : std::nullopt;
  }

  [[nodiscard]] std::string hint_if_it_works(const Shapes& shapes) const {
    const Settings& settings = session_.settings();
    const auto trial =
        session_.copy({.strict = settings.strict, .trust_declared = settings.trust_declared});
    try {
      trial->resize_without_hints(shapes, keys_, choices_);
      trial->keep_running(std::nullopt, IfWrong::refuse);
    } catch (const Complaint&) {
      return {};
    }
    const bool asks = std::ranges::count(trial->questions, "", &SizeQuestion::answer) > 0;
    return fmt::format("\n  hint: {} {}", as_option(shapes),
                       asks ? "fits, and has questions" : "works");
  }

  Session& session_;
  Module& module_;
  const Shapes& asked_;
  const std::vector<std::string>& keys_;
  const resize::Choices& choices_;
  std::vector<GraphId> graphs_;
  resize::SizeTrials trials_;
  std::vector<AxisGroup> groups_;
};

std::string Model::Session::size_hints(const std::vector<InputShape>& shapes,
                                       const std::vector<std::string>& keys,
                                       const resize::Choices& choices) {
  infer();
  return SizeHints(*this, shapes, keys, choices).run();
}

}  // namespace shaper
