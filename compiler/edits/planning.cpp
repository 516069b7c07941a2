// Planning a Model's memory, and making it fit a budget.

#include "compiler/transaction.h"
#include "ir/lookup.h"
#include "passes/analysis/cost.h"
#include "passes/analysis/largest_size.h"
#include "passes/memory/arena.h"
#include "passes/memory/budget.h"
#include "passes/memory/ordering.h"
#include "passes/memory/planner.h"
#include "passes/memory/timeline.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/kept_budget.h"
#include "passes/target/table.h"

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

void warn_of_unknown_scratch(const Module& module, const Listener& listener) {
  for (const GraphId graph : module.graph_ids()) {
    for (const NodeId node : module[graph].schedule()) {
      const Operator op(module, {graph, node});
      if (!op.is(OpCode::CUSTOM) || memory::kernel_needs(op, memory::Flavor::host64).is_known)
        continue;
      return listener.warn(fmt::format(
          "custom operators such as {} may take scratch buffers from the arena, beyond the plan",
          quote(op.node().custom_name)));
    }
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

[[noreturn]] void refuse_for_kept_budget(const Complaint& complaint, const MemoryBudget& kept) {
  fail_at(complaint.locus,
          "{}\n  hint: the model keeps the budget {}; give another, or --drop_budget",
          complaint.what(), to_string(kept));
}

bool has_plans(const Module& module, const std::set<Format>& formats) {
  return std::ranges::all_of(
      formats, [&](Format format) { return module.find_metadata(plan_name_for(format)); });
}

/// An edit that leaves the plan true may still add to the arena's tail.
bool meets_kept_budget(const Module& module) {
  const std::optional<MemoryBudget> kept = kept_budget(module);
  if (!kept || !kept->is_for_whole_arena) return true;
  const std::optional<memory::Offsets> offsets = memory::read_micro_plan(module);
  return offsets && !memory::why_arena_is_unknown(module) &&
         memory::bytes_against(*kept, module, *offsets) <= kept->bytes;
}

void warn_unless_all_cores_fit(const std::optional<MemoryBudget>& budget, const ArenaSizes& arena,
                               const Listener& listener) {
  if (!budget || !budget->is_for_whole_arena || !arena.bytes) return;
  const bool is_for_cmsis_nn = !budget->build || budget->build == MicroBuild::cmsis_nn;
  if (!is_for_cmsis_nn || arena.bytes->cmsis_nn_any <= budget->bytes) return;
  listener.warn(fmt::format(
      "with Helium or Arm Compiler, CMSIS-NN needs up to {} bytes, which is over the budget; "
      "--arena_for cmsis_nn_any fits those too",
      arena.bytes->cmsis_nn_any));
}

void warn_if_arena_grew(std::optional<uint64_t> before, std::optional<uint64_t> after,
                        const Listener& listener) {
  if (!before || !after || *after <= *before) return;
  listener.warn(fmt::format(
      "the strips shrink the tensors, but the whole arena grows from {} to {} bytes on a host\n"
      "  hint: --arena_budget bounds the whole arena",
      *before, *after));
}

std::string arena_line(const ArenaSizes& arena) {
  if (!arena.bytes) return fmt::format("whole arena: no figure, since {}", arena.why_unknown);
  const auto [host64, arm32, cmsis_nn, any] = *arena.bytes;
  return fmt::format("whole arena: {} bytes for host64, {} arm32, {} cmsis_nn, {} cmsis_nn_any",
                     host64, arm32, cmsis_nn, any);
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
  return lines;
}

/// For an accelerator, whose commands hold addresses.
bool is_compiled(const Module& module) {
  return std::ranges::any_of(module[GraphId(0)].nodes(),
                             [](const Node& node) { return node.has(Trait::fixed_sizes); });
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

std::vector<std::string> Model::Session::plan_memory(std::optional<MemoryBudget> budget,
                                                     std::optional<FileFormat> asked) {
  const Format format = target_for(asked).format();
  fix_unnamed_batch("a memory plan");
  if (budget && !budget->is_for_whole_arena && memory::find_unsized_tensor(*module_)) {
    return {fmt::format("the tensors that are alive at once fit {} bytes for {}", budget->bytes,
                        largest_fitting_size(*module_, infer().findings(), budget->bytes))};
  }
  settle_sizes();
  planned_formats_ = {format};
  const std::optional<MemoryBudget> kept = budget ? std::nullopt : kept_budget(*module_);
  try {
    plan_ = std::make_shared<MemoryPlan>(Planner(*this, format, budget ? budget : kept).run());
  } catch (const Complaint& complaint) {
    if (kept) refuse_for_kept_budget(complaint, *kept);
    throw;
  }
  warn_of_unknown_scratch(*module_, listener_);
  std::vector<std::string> lines = plan_lines(*plan_);
  const std::optional<ArenaSizes> arena = arena_findings();
  if (!arena) return lines;
  lines.push_back(arena_line(*arena));
  warn_unless_all_cores_fit(budget ? budget : kept, *arena, listener_);
  return lines;
}

void Model::Session::move_plan_to(Format format) {
  // A file that keeps its format keeps its metadata too, whoever reads it.
  const bool stays_as_read = format == module_->format && !plan_;
  if (planned_formats_.empty() || planned_formats_.contains(format) || stays_as_read) return;
  if (!is_compiled(*module_)) planned_formats_ = {format};
}

void Model::Session::renew_plan() {
  if (planned_formats_.empty()) return;
  if (target && target->table()->renumbers_tensors && !is_compiled(*module_) &&
      !keeps_arena_budget(*module_)) {
    plan_.reset();
    planned_formats_.clear();
    drop_memory_plans(amend());
    shaper::drop_metadata(amend(), kept_budget_name);
    listener_.warn(fmt::format("dropped the memory plan, since the compiler for {} makes its own",
                               target->name()));
    infer();
    return;
  }
  bring_in_line();
  const bool has_other_target = keeps_arena_budget(*module_) && target && target->name() != "micro";
  if (has_plans(*module_, planned_formats_) && !has_other_target &&
      (restructurings == 0 || meets_kept_budget(*module_)))
    return;
  plan_.reset();
  const std::optional<MemoryBudget> kept = kept_budget(*module_);
  try {
    settle_sizes();
    const Format format =
        planned_formats_.size() == 1 ? *planned_formats_.begin() : module_->format;
    // The model is to outlast a failure.
    const Transaction trial(*this, Transaction::Kind::trial);
    plan_ = std::make_shared<MemoryPlan>(Planner(*this, format, kept).run());
  } catch (const Complaint& complaint) {
    infer();
    if (kept) refuse_for_kept_budget(complaint, *kept);
    drop_memory_plans(amend());
    for (const Format format : std::exchange(planned_formats_, {})) {
      listener_.warn(fmt::format("dropped the metadata {}: {}", quote(plan_name_for(format)),
                                 complaint.what()));
    }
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
    plan.unplanned_bytes = stored ? memory::head_bytes(*module_, {}) : plan.bytes;
  }
  if (target && target->runtime().name() == "micro" && !memory::why_arena_is_unknown(*module_)) {
    plan.whole_arena =
        memory::whole_arena(*module_, stored.value_or(memory::Offsets{}), MicroBuild::host64);
  }
  return plan;
}

std::optional<ArenaSizes> Model::Session::arena_findings() {
  if (!target || target->runtime().name() != "micro") return std::nullopt;
  infer();
  if (target->table()->renumbers_tensors && !is_compiled(*module_))
    return ArenaSizes{.why_unknown = "it depends on what Vela makes of the model"};
  if (planned_formats_.empty() || (!given_->resized() && has_plans(*module_, {Format::tflite})))
    return memory::arena_sizes(*module_);
  // The figures are for the plan that saving will make.
  const std::shared_ptr<Session> saved = copy({.trust_declared = settings_.trust_declared});
  try {
    saved->move_plan_to(Format::tflite);
    saved->renew_plan();
  } catch (const Complaint& complaint) {
    return ArenaSizes{.why_unknown = complaint.what()};
  }
  return memory::arena_sizes(saved->module());
}

void Model::Session::take_target_from_budget() {
  if (!keeps_arena_budget(*module_)) return;
  target = Target::named("micro", Format::tflite);
  planned_formats_ = {Format::tflite};
  is_target_implied = true;
}

void Model::Session::drop_budget() {
  shaper::drop_metadata(amend(), kept_budget_name);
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
  return session_->guard([&] { return session_->plan_memory(bound, output_format); });
}

}  // namespace shaper
