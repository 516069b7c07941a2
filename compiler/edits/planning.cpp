// Planning a Model's memory, and making it fit a budget.

#include "compiler/transaction.h"
#include "ir/lookup.h"
#include "passes/analysis/cost.h"
#include "passes/analysis/largest_size.h"
#include "passes/memory/arena.h"
#include "passes/memory/micro_costs.h"
#include "passes/memory/ordering.h"
#include "passes/memory/planner.h"
#include "passes/memory/strips.h"
#include "passes/memory/timeline.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/kept_budget.h"
#include "passes/target/table.h"

namespace shaper {
namespace {

/// How often strips are cut anew because the gaps in their placement broke the budget.
constexpr int most_strip_attempts = 6;
constexpr size_t most_tensors_in_the_way = 4;

int64_t main_macs(const Module& module) {
  Dim total = 0;
  for (const NodeId node : module[GraphId(0)].schedule())
    total = total + macs_of({module, {GraphId(0), node}});
  return total.number().value_or(0);
}

void require_sizes(const Module& module) {
  if (const auto tensor = memory::find_unsized_tensor(module)) {
    fail_at(locus_of(module, *tensor),
            "a memory plan needs the size of every tensor, but {} is {}\n"
            "  hint: give the inputs numbers with --input_shapes",
            describe(module, *tensor), to_string(module[*tensor].fact));
  }
}

void warn_of_unknown_scratch(const Module& module, const Listener& listener) {
  for (const Graph& graph : module.graphs) {
    const auto custom = std::ranges::find(graph.nodes(), OpCode::CUSTOM, &Node::code);
    if (custom == graph.nodes().end()) continue;
    return listener.warn(fmt::format(
        "custom operators such as {} may take scratch buffers from the arena, beyond the plan",
        quote(custom->custom_name)));
  }
}

/// The operator at which the most bytes are alive, and the largest of those tensors.
std::string what_is_in_the_way(const Module& module, const MemoryPlan& plan) {
  const Graph& graph = module[GraphId(0)];
  if (graph.schedule().empty()) return {};
  std::vector<memory::Occupant> occupants;
  for (const MemoryBlock& block : plan.blocks)
    occupants.push_back({block.bytes, block.first, block.last});
  const std::vector<uint64_t> usage = memory::usage_of(occupants);
  const auto peak = static_cast<size_t>(std::ranges::max_element(usage) - usage.begin());
  std::vector<MemoryBlock> alive = plan.blocks;
  std::erase_if(alive,
                [&](const MemoryBlock& block) { return block.first > peak || block.last < peak; });
  std::ranges::stable_sort(alive, std::greater{}, &MemoryBlock::bytes);
  const NodeId node = graph.schedule()[peak];
  std::string text =
      fmt::format("\n  the peak is then at {}, which has {} alive:", info(graph[node].code).name,
                  counted(alive.size(), "tensor"));
  for (const MemoryBlock& block : alive | std::views::take(most_tensors_in_the_way)) {
    const Value& value = module[block.value];
    text +=
        fmt::format("\n    {} bytes: {}{} {}", block.bytes, value.is_input ? "input " : "",
                    describe(module[block.value.graph], block.value.value), to_string(value.fact));
  }
  return text;
}

std::vector<std::string> plan_lines(const MemoryPlan& plan) {
  std::vector lines{
      fmt::format("memory plan: {} bytes for tensors (the arena's head), {} above the lower bound; "
                  "{} without a plan",
                  plan.bytes, plan.bytes - plan.lower_bound, plan.unplanned_bytes)};
  if (const StripWork& strips = plan.strips; strips.added_operators > 0) {
    const double share = 100.0 * static_cast<double>(strips.added_macs) /
                         static_cast<double>(std::max<int64_t>(strips.macs_before, 1));
    lines.push_back(fmt::format("strips: {} more, and {} more MACs ({:.1f}%)",
                                counted(strips.added_operators, "operator"), strips.added_macs,
                                share));
  }
  if (plan.whole_arena)
    lines.push_back(fmt::format("whole arena: about {} bytes on a 64-bit host", *plan.whole_arena));
  return lines;
}

/// For an accelerator, whose commands hold addresses.
bool is_compiled(const Module& module) {
  return std::ranges::any_of(module[GraphId(0)].nodes(),
                             [](const Node& node) { return node.has(Trait::fixed_sizes); });
}

}  // namespace

/// Plans one session's module. Each trial is undone unless it is kept.
class Model::Session::Planner {
 public:
  Planner(Session& session, Format format) : session_(session), format_(format) {}

  MemoryPlan run(std::optional<MemoryBudget> budget) {
    require_sizes(inferred());
    const uint64_t unplanned = memory::plan_with(inferred(), {}).bytes;
    StripWork work;
    keep_if([&] {
      drop_memory_plans(session_.amend());
      change(memory::remove_dead_operators);
      place();
      work.macs_before = main_macs(inferred());
      const size_t operators = inferred()[GraphId(0)].nodes().size();
      if (budget && plan_.bytes > budget->bytes) meet(budget->bytes);
      if (budget) keep_budget(session_.amend(), *budget);
      work.added_macs = main_macs(inferred()) - work.macs_before;
      work.added_operators = inferred()[GraphId(0)].nodes().size() - operators;
      for (const Format format : session_.planned_formats_)
        memory::store_plan(session_.amend(), offsets_, format);
      return true;
    });
    plan_.is_stored = true;
    plan_.unplanned_bytes = unplanned;
    plan_.strips = work;
    return plan_;
  }

 private:
  const Module& inferred() {
    session_.infer();
    return session_.module();
  }

  bool keep_if(const std::function<bool()>& trial) {
    Transaction transaction(session_, Transaction::Kind::trial);
    if (trial()) return true;
    transaction.undo();
    return false;
  }

  void change(const std::function<void(Editor&)>& edit) {
    const Target target = session_.target.value_or(Target::default_for(format_));
    session_.transform([&](Module& module, Inference& inference) {
      Editor editor(module, inference, target);
      edit(editor);
      editor.finish(session_.listener());
    });
  }

  /// A lower peak may leave more gaps, so a new order must also win once it is placed.
  void place() {
    session_.listener().begin("planning");
    offsets_ = memory::place_tensors(inferred());
    plan_ = memory::plan_with(inferred(), offsets_);
    const Effects effects(*session_.module_, session_.infer().calls());
    const auto order = memory::find_lighter_order(inferred(), effects);
    if (!order) return;
    keep_if([&] {
      change([&](Editor& editor) { editor.module()[GraphId(0)].reorder(*order); });
      memory::Offsets offsets = memory::place_tensors(inferred());
      MemoryPlan plan = memory::plan_with(inferred(), offsets);
      if (plan.bytes >= plan_.bytes) return false;
      offsets_ = std::move(offsets);
      plan_ = std::move(plan);
      return true;
    });
  }

  /// Cuts strips for `aim` bytes, or as few as can be, and places them. False if there are none.
  bool cut(std::optional<uint64_t> aim) {
    bool has_cut = false;
    change([&](Editor& editor) {
      has_cut = memory::cut_into_strips(editor, aim ? *aim : memory::least_budget(editor));
    });
    if (has_cut) place();
    return has_cut;
  }

  void meet(uint64_t budget) {
    const MemoryPlan uncut = plan_;
    uint64_t aim = budget;
    bool can_cut = true;
    for (int attempt = 0; can_cut && attempt < most_strip_attempts; ++attempt) {
      if (keep_if([&] { return (can_cut = cut(aim)) && plan_.bytes <= budget; })) return;
      aim -=
          std::min(aim, std::max(plan_.bytes - budget, aim - std::min(aim, plan_.lower_bound) + 1));
    }
    std::string obstacle = what_is_in_the_way(inferred(), uncut);
    uint64_t least = uncut.bytes;
    const bool fits = keep_if([&] {
      if (!cut(std::nullopt) || plan_.bytes >= least) return false;
      obstacle = what_is_in_the_way(inferred(), plan_);
      least = plan_.bytes;
      return least <= budget;
    });
    if (!fits)
      fail("--memory_budget {} cannot be met; the least that can be is {}{}", budget, least,
           obstacle);
  }

  Session& session_;
  Format format_;
  memory::Offsets offsets_;
  MemoryPlan plan_;
};

std::vector<std::string> Model::Session::plan_memory(std::optional<MemoryBudget> budget,
                                                     Format format) {
  fix_unnamed_batch("a memory plan");
  if (budget && memory::find_unsized_tensor(*module_))
    return {fmt::format("the tensors that are alive at once fit {} bytes for {}", budget->bytes,
                        largest_fitting_size(*module_, infer().findings(), budget->bytes))};

  settle_sizes();
  planned_formats_ = {format};
  plan_ = Planner(*this, format).run(budget ? budget : kept_budget(*module_));
  warn_of_unknown_scratch(*module_, listener_);
  return plan_lines(*memory_findings());
}

void Model::Session::move_plan_to(Format format) {
  // A file that keeps its format keeps its metadata too, whoever reads it.
  const bool stays_as_read = format == module_->format && !plan_;
  if (planned_formats_.empty() || planned_formats_.contains(format) || stays_as_read) return;
  if (!is_compiled(*module_)) planned_formats_ = {format};
}

void Model::Session::renew_plan() {
  const auto is_stored = [&](Format format) {
    return module_->find_metadata(plan_name_for(format));
  };
  if (planned_formats_.empty()) return;
  if (target && target->table()->renumbers_tensors && !is_compiled(*module_)) {
    plan_.reset();
    drop_metadata(amend(), kept_budget_name);
    planned_formats_.clear();
    drop_memory_plans(amend());
    listener_.warn(fmt::format("dropped the memory plan, since the compiler for {} makes its own",
                               target->name()));
    infer();
    return;
  }
  bring_in_line();
  if (std::ranges::all_of(planned_formats_, is_stored)) return;
  plan_.reset();
  try {
    settle_sizes();
    plan_ =
        Planner(*this, planned_formats_.size() == 1 ? *planned_formats_.begin() : module_->format)
            .run(kept_budget(*module_));
  } catch (const Fault& fault) {
    infer();
    if (kept_budget(*module_)) {
      fail_at(fault.locus, "{}\n  hint: to give up the earlier budget, use --drop_budget",
              fault.what());
    }
    drop_memory_plans(amend());
    for (const Format format : std::exchange(planned_formats_, {}))
      listener_.warn(
          fmt::format("dropped the metadata {}: {}", quote(plan_name_for(format)), fault.what()));
  }
  infer();
}

std::optional<MemoryPlan> Model::Session::memory_findings(bool only_stored) {
  infer();
  const bool is_fresh = plan_ && !given_->resized() &&
                        module_->find_metadata(plan_name_for(*planned_formats_.begin())) != nullptr;
  const auto stored = given_->resized() ? std::nullopt : memory::read_micro_plan(*module_);
  if ((only_stored && !is_fresh && !stored) || memory::find_unsized_tensor(*module_))
    return std::nullopt;
  MemoryPlan plan =
      is_fresh ? *plan_ : memory::plan_with(*module_, stored.value_or(memory::Offsets{}));
  if (!is_fresh) {
    plan.is_stored = stored.has_value();
    plan.unplanned_bytes = stored ? memory::plan_with(*module_, {}).bytes : plan.bytes;
  }
  if (target && target->runtime().name() == "micro")
    plan.whole_arena = plan.bytes + memory::persistent_bytes(*module_);
  return plan;
}

std::optional<ArenaSizes> Model::Session::arena_findings() {
  if (!target || target->runtime().name() != "micro") return std::nullopt;
  infer();
  return memory::arena_sizes(*module_);
}

void Model::Session::take_target_from_budget() {
  if (!keeps_arena_budget(*module_)) return;
  target = Target::named("micro", Format::tflite);
  is_target_implied = true;
}

void Model::Session::drop_budget() {
  drop_metadata(amend(), kept_budget_name);
  if (std::exchange(is_target_implied, false)) target.reset();
}

void Model::drop_budget() {
  const Session::Transaction transaction(*session_);
  session_->guard([&] { session_->drop_budget(); });
}

std::vector<std::string> Model::plan_memory(std::optional<uint64_t> budget,
                                            std::optional<FileFormat> output_format) {
  const Session::Transaction transaction(*session_);
  const auto bound = budget ? std::optional(MemoryBudget{.bytes = *budget}) : std::nullopt;
  return session_->guard(
      [&] { return session_->plan_memory(bound, session_->target_for(output_format).format()); });
}

}  // namespace shaper
