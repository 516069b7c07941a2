#include "passes/resize/planner.h"

#include <absl/cleanup/cleanup.h>

#include "ir/lookup.h"
#include "ir/tensor/constants.h"
#include "passes/resize/constants/attributes.h"
#include "passes/resize/constants/scalars.h"

namespace shaper::resize {
namespace {

/// How many sizes all plans of one planner may solve for.
constexpr size_t planning_budget = 4'000'000;

void plan_sizes(GraphSizes& sizes, Plan& plan) {
  for (const GraphId id : sizes.graphs()) {
    for (const ValueId value : sizes.module()[id].value_ids()) {
      const Tensor tensor(sizes.module(), {id, value});
      const LengthList axes = sizes.lengths(tensor);
      if (any_changes(axes)) plan.set_sizes(tensor, dims_now(axes));
    }
  }
}

void plan_operator(GraphSizes& sizes, Plan& plan, Operator op, Tables& tables) {
  plan.follow_sizes(op, sizes.may_hold_sizes(op) ? axes::axis_map(op) : axes::AxisMap{});
  if (op.is(OpCode::STABLEHLO_COMPOSITE)) plan_attributes(sizes, plan, op);
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot) {
    const LengthList axes = sizes.operand_lengths(op, slot);
    if (any_changes(axes) && is_constant(sizes.module(), op.operand(slot).value()) &&
        !plan.remakes(op, slot))
      tables.plan(plan, sizes.system().questions(), op, slot, axes);
  }
}

/// An output with one row that would get several has taken in the rest of a larger input.
void require_same_batch(const Module& module, const Plan& plan, GraphId id) {
  const auto first_size_changes = [&](ValueId value) {
    const Dims* sizes = plan.changed_sizes({id, value});
    return sizes != nullptr && sizes->front() != module[id][value].fact.shape->front();
  };
  if (std::ranges::any_of(module[id].inputs(), first_size_changes)) return;
  for (const ValueId value : module[id].outputs()) {
    const Tensor output(module, {id, value});
    if (!first_size_changes(value) || output.shape()->front() != 1) continue;
    refuse<Contradiction>(Operator(module, {id, output.value().producer}),
                          "the new size would spill into its batch, as {}",
                          to_string(plan.sizes(output)));
  }
}

/// The converter had no need to keep what an axis of size 1 made no difference to.
void ask_of_unit_axes(const Module& module, const GivenList& given, Questions& questions) {
  for (const SizeSystem::Given& each : given) {
    const auto& uses = each.input.value().uses;
    if (each.old != 1 || each.value == 1 || uses.empty()) continue;
    questions.confirm(
        {.topic = "unit",
         .op = {module, {each.input.ref().graph, uses[0].node}},
         .text = fmt::format("axis {} of the input {} was 1, and converters leave out what does "
                             "nothing at that size",
                             each.axis, describe_port(module, each.input.ref()))},
        "whole", "nothing was left out");
  }
}

/// No operator makes such an output, so none can be planned.
void ask_of_constant_outputs(GraphSizes& sizes, GraphId id, Questions& questions) {
  const Module& module = sizes.module();
  for (const ValueId value : module[id].outputs()) {
    const Tensor output(module, {id, value});
    const auto was_changed = [&](Dim size) {
      return size.offset() > 2 && !sizes.system().changed_from(size).empty();
    };
    if (!output.is_plain_constant() || module[id].schedule().empty() ||
        std::ranges::none_of(output.dims(), was_changed))
      continue;
    const Operator last(module, {id, module[id].schedule().back()});
    questions.confirm({.topic = "output",
                       .op = last,
                       .text = fmt::format("beside its result, the model returns the constant {}, "
                                           "which has a size that changes elsewhere",
                                           describe_with_shape(last, output))},
                      "keep", "that has nothing to do with the size");
  }
}

}  // namespace

Planner::Planner(Module& module, std::vector<GraphId> entries, Change change)
    : entries_(std::move(entries)),
      change_(change),
      sizes_(module, entries_),
      tables_(change == Change::sizes ? Cutting::allowed : Cutting::refused),
      attempts_left_(planning_budget / (sizes_.system().size_count() + 1'000) + 1) {}

void Planner::make_plan(const GivenList& given, Questions& questions, Attempt& attempt) {
  auto plan = std::make_unique<Plan>(sizes_.module());
  tables_.begin_plan();
  {
    const absl::Cleanup count = [&] { attempt.asked_of_sizes = questions.asked().size(); };
    sizes_.system().solve(given, questions);
    plan_sizes(sizes_, *plan);
    sizes_.system().record(*plan);
  }
  if (change_ == Change::sizes) plan_scalars(sizes_, *plan, given);
  sizes_.for_each_affected([&](Operator op) { plan_operator(sizes_, *plan, op, tables_); });
  // These take the place of what was planned for a constant whose shape changes too.
  sizes_.run_time_indices().plan(sizes_.system(), *plan);
  if (change_ == Change::sizes) {
    for (const GraphId entry : entries_) {
      require_same_batch(sizes_.module(), *plan, entry);
      ask_of_constant_outputs(sizes_, entry, questions);
    }
    ask_of_unit_axes(sizes_.module(), given, questions);
  }
  attempt.plan = std::move(plan);
}

Planner::Attempt Planner::attempt(const GivenList& given, Answers answers) {
  attempts_left_ -= is_spent() ? 0U : 1U;
  Questions questions(answers, known_);
  Attempt attempt{.answers = std::move(answers)};
  try {
    make_plan(given, questions, attempt);
  } catch (const Refusal& refusal) {
    attempt.locus = refusal.locus;
    attempt.reason = refusal.what();
    attempt.is_contradiction = dynamic_cast<const Contradiction*>(&refusal) != nullptr;
    attempt.is_by_weights = dynamic_cast<const FixedByWeights*>(&refusal) != nullptr;
  }
  attempt.asked = questions.asked();
  return attempt;
}

/// The likeliest answers that lead to no contradiction, or else the attempt with the given ones.
/// Those to the questions before `first_open` stay.
Planner::Attempt Planner::search(const GivenList& given, const Answers& answers,
                                 size_t first_open) {
  // A contradiction is nearly always due to one of the last answers before it.
  constexpr size_t most_revisited = 3;
  Attempt likely = attempt(given, answers);
  if (!likely.is_contradiction) return likely;
  size_t revisited = 0;
  for (size_t index = likely.asked_of_sizes; index-- > first_open && revisited < most_revisited;) {
    const SizeQuestion& question = likely.asked[index].question;
    if (answers.contains(question.id)) continue;
    ++revisited;
    for (const SizeQuestion::Option& option : question.answers | std::views::drop(1)) {
      if (is_spent()) return likely;
      Answers other = answers;
      other[question.id] = option.name;
      Attempt found = search(given, other, index + 1);
      if (!found.is_contradiction) return found;
    }
  }
  return likely;
}

/// Drops the answers with which the network would not work at these sizes. False if that leaves no
/// doubt. The failure of a likelier answer proves nothing, as the sizes may be the mistake, unless
/// it would fail at any.
bool Planner::weed_out(const GivenList& given, const Attempt& found, const Answers& chosen,
                       size_t index, SizeQuestion& question) {
  const auto forced = found.answers.find(question.id);
  const std::string taken =
      forced == found.answers.end() ? question.answers[0].name : forced->second;
  Answers earlier = chosen;
  for (const Questions::Asked& asked : found.asked | std::views::take(index)) {
    if (const auto answer = found.answers.find(asked.question.id); answer != found.answers.end())
      earlier.insert(*answer);
  }
  bool is_proven = !found.asked[index].is_guess;
  std::vector<SizeQuestion::Option> left;
  for (const SizeQuestion::Option& option : question.answers) {
    earlier[question.id] = option.name;
    const Attempt other =
        option.name == taken || is_spent() ? Attempt{} : search(given, earlier, index + 1);
    if (!other.is_contradiction || is_spent()) {
      left.insert(option.name == taken ? left.begin() : left.end(), option);
    } else if (left.empty() && !(other.is_by_weights && found.asked[index].yields_to_weights)) {
      is_proven = false;
      question.text +=
          fmt::format("; '{}' would be likelier, but fails at {}", option.name, other.reason);
    }
  }
  question.answers = std::move(left);
  return question.answers.size() > 1 || !is_proven;
}

Planned Planner::plan(const GivenList& given, const Choices& choices) {
  known_ = choices.known;
  Attempt found = search(given, choices.answers, 0);
  const size_t attempts_before = attempts_left_;
  std::vector<SizeQuestion> questions;
  for (size_t index = 0; index < found.asked.size(); ++index) {
    SizeQuestion question = found.asked[index].question;
    if (const auto answer = choices.answers.find(question.id); answer != choices.answers.end()) {
      question.answer = answer->second;
    } else if (found.plan && index < found.asked_of_sizes &&
               !weed_out(given, found, choices.answers, index, question)) {
      continue;
    } else if (choices.takes_likely) {
      question.answer = question.answers[0].name;
      question.is_assumed = true;
    }
    questions.push_back(std::move(question));
  }
  if (!found.plan)
    throw Refusal(found.reason + (found.is_contradiction ? "" : notes_on_open(questions)),
                  found.locus);
  if (attempts_left_ != attempts_before) found = attempt(given, found.answers);
  return {.plan = std::move(*found.plan), .questions = std::move(questions)};
}

std::string notes_on_open(const std::vector<SizeQuestion>& questions) {
  std::string notes;
  for (const SizeQuestion& question : questions) {
    if (question.answers.size() < 2 || !is_unanswered(question)) continue;
    notes += fmt::format(
        "\n  note: this took the likely answer to {}, on {}; its answers are {}", question.id,
        question.where,
        fmt::join(question.answers | std::views::transform(&SizeQuestion::Option::name), ", "));
  }
  return notes;
}

}  // namespace shaper::resize
