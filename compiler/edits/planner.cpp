// Making one memory plan: the order of the operators, the places of the tensors, and the strips
// that a budget needs.

#include "passes/memory/planner.h"

#include "compiler/transaction.h"
#include "passes/analysis/cost.h"
#include "passes/memory/arena.h"
#include "passes/memory/budget.h"
#include "passes/memory/ordering.h"
#include "passes/memory/timeline.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/kept_budget.h"

namespace shaper {
namespace {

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

void require_known_arena(const Module& module, const Target& target) {
  if (target.name() != "micro")
    fail<BadRequest>("--arena_budget is for the target micro, not {}", target.name());
  if (const auto reason = memory::why_arena_is_unknown(module)) {
    fail("--arena_budget cannot be checked: {}\n  hint: --memory_budget bounds just the tensors",
         *reason);
  }
}

void warn_if_arena_grew(std::optional<uint64_t> before, std::optional<uint64_t> after,
                        const Listener& listener) {
  if (!before || !after || *after <= *before) return;
  listener.warn(fmt::format(
      "the strips shrink the tensors, but the whole arena grows from {} to {} bytes on a host\n"
      "  hint: --arena_budget bounds the whole arena",
      *before, *after));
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

}  // namespace

/// Plans one session's module. Each trial is undone unless it is kept, and the caller undoes a plan
/// that fails.
class Model::Session::Planner {
 public:
  Planner(Session& session, Format format, std::optional<MemoryBudget> budget)
      : session_(session),
        target_(session.target.value_or(Target::default_for(format))),
        budget_(budget) {}

  MemoryPlan run() {
    require_sizes(inferred());
    if (budget_ && budget_->is_for_whole_arena) require_known_arena(inferred(), target_);
    const uint64_t unplanned = memory::head_bytes(inferred(), {});
    drop_memory_plans(session_.amend());
    session_.apply_patches(target_, memory::remove_dead_operators);
    place();
    StripWork work{.macs_before = main_macs(inferred())};
    if (budget_) {
      const size_t operators = inferred()[GraphId(0)].nodes().size();
      meet(*budget_);
      work.added_macs = main_macs(inferred()) - work.macs_before;
      work.added_operators = inferred()[GraphId(0)].nodes().size() - operators;
    }
    MemoryPlan plan = memory::plan_with(inferred(), offsets_);
    for (const Format format : session_.planned_formats_)
      memory::store_plan(session_.amend(), offsets_, plan, format);
    plan.is_stored = true;
    plan.unplanned_bytes = unplanned;
    plan.strips = work;
    return plan;
  }

 private:
  const Module& inferred() { return session_.inferred(); }

  bool keep_if(const std::function<bool()>& trial) {
    Transaction transaction(session_, Transaction::Kind::trial);
    if (trial()) return true;
    transaction.undo();
    return false;
  }

  /// A lower peak may leave more gaps, so a new order must also win once it is placed.
  void place() {
    session_.listener().begin("planning");
    inferred().source->unload();
    const memory::Flavor flavor = memory::flavor_for(budget_);
    const auto bytes_with = [&](const memory::Offsets& offsets) {
      return memory::bytes_against(budget_.value_or(MemoryBudget{}), inferred(), offsets);
    };
    offsets_ = memory::place_tensors(inferred(), flavor);
    bytes_ = bytes_with(offsets_);
    const Effects effects(*session_.module_, session_.infer().calls());
    const auto order = memory::find_lighter_order(inferred(), effects);
    if (!order) return;
    keep_if([&] {
      session_.apply_patches(target_,
                             [&](Editor& editor) { editor.module()[GraphId(0)].reorder(*order); });
      memory::Offsets offsets = memory::place_tensors(inferred(), flavor);
      const uint64_t bytes = bytes_with(offsets);
      if (bytes >= bytes_) return false;
      offsets_ = std::move(offsets);
      bytes_ = bytes;
      return true;
    });
  }

  void meet(const MemoryBudget& budget) {
    keep_budget(session_.amend(), budget);
    if (bytes_ <= budget.bytes) return;
    note_obstacle();
    const std::optional<uint64_t> uncut_arena = unbounded_arena(budget);
    memory::StripSearch search(Editor(*session_.module_, session_.infer(), target_),
                               memory::flavor_for(budget));
    const std::optional<uint64_t> least = memory::meet_budget(
        budget, bytes_, search, [&](const memory::StripPlan& strips, uint64_t keep_within) {
          return try_strips(strips, keep_within);
        });
    if (least) refuse(budget, *least, search);
    warn_if_arena_grew(uncut_arena, unbounded_arena(budget), session_.listener());
    set_metadata(session_.amend(), strips_mark_name, bytes_of(std::string_view("1")));
  }

  /// The whole arena on the host, if it is known and the budget leaves it free.
  std::optional<uint64_t> unbounded_arena(const MemoryBudget& budget) {
    if (budget.is_for_whole_arena || target_.name() != "micro" ||
        memory::why_arena_is_unknown(inferred()))
      return std::nullopt;
    return memory::whole_arena(inferred(), offsets_, MicroBuild::host64);
  }

  [[noreturn]] void refuse(const MemoryBudget& budget, uint64_t least,
                           const memory::StripSearch& search) {
    if (search.is_at_limit(least_peak_)) {
      obstacle_ += fmt::format("\n  note: strips are not cut where over {} operators need them",
                               memory::most_operators_over_budget);
    }
    fail("{} cannot be met; the least that can be is {}{}", to_string(budget), least, obstacle_);
  }

  std::optional<uint64_t> try_strips(const memory::StripPlan& strips, uint64_t keep_within) {
    bool has_cut = false;
    keep_if([&] {
      session_.apply_patches(target_, [&](Editor& editor) { has_cut = strips.write(editor); });
      if (!has_cut) return false;
      place();
      if (bytes_ > keep_within) note_obstacle();
      return bytes_ <= keep_within;
    });
    inferred();
    return has_cut ? std::optional(bytes_) : std::nullopt;
  }

  /// Only the best trial can describe what is in its way, and only before it is undone.
  void note_obstacle() {
    if (bytes_ >= least_bytes_) return;
    least_bytes_ = bytes_;
    const MemoryPlan plan = memory::plan_with(inferred(), offsets_);
    least_peak_ = plan.lower_bound;
    obstacle_ = what_is_in_the_way(inferred(), plan);
    if (budget_ && budget_->is_for_whole_arena)
      obstacle_.insert(0, fmt::format(", of which the tensors take {}", plan.bytes));
  }

  Session& session_;
  Target target_;
  std::optional<MemoryBudget> budget_;
  memory::Offsets offsets_;
  uint64_t bytes_ = 0;  ///< What counts against the budget with those; without one, the head.
  uint64_t least_bytes_ = UINT64_MAX;
  uint64_t least_peak_ = 0;
  std::string obstacle_;
};

void Model::Session::make_plan(Format format, std::optional<MemoryBudget> budget) {
  plan_ = std::make_shared<MemoryPlan>(Planner(*this, format, budget).run());
}

}  // namespace shaper
