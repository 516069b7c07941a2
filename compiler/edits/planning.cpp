// A Model's memory plan and budget: asking for them, keeping them true, and what they tell.

#include "compiler/firmware.h"
#include "compiler/transaction.h"
#include "passes/analysis/largest_size.h"
#include "passes/memory/arena.h"
#include "passes/memory/budget.h"
#include "passes/memory/planner.h"
#include "passes/memory/timeline.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/kept_budget.h"
#include "passes/target/table.h"

namespace shaper {
namespace {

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

std::string arena_line(const ArenaSizes& arena) {
  if (!arena.bytes) return fmt::format("whole arena: no figure, since {}", arena.why_unknown);
  const auto [host64, arm32, cmsis_nn, any] = *arena.bytes;
  return fmt::format("whole arena: {} bytes for host64, {} arm32, {} cmsis_nn, {} cmsis_nn_any",
                     host64, arm32, cmsis_nn, any);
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

}  // namespace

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
    make_plan(format, budget ? budget : kept);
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
  if (!is_precompiled()) planned_formats_ = {format};
}

void Model::Session::renew_plan() {
  if (planned_formats_.empty()) return;
  if (target && target->table()->renumbers_tensors && !is_precompiled() &&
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
    make_plan(format, kept);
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
  if (is_for_micro(target) && !memory::why_arena_is_unknown(*module_)) {
    plan.whole_arena =
        memory::whole_arena(*module_, stored.value_or(memory::Offsets{}), MicroBuild::host64);
  }
  return plan;
}

std::optional<ArenaSizes> Model::Session::arena_findings() {
  if (!is_for_micro(target)) return std::nullopt;
  infer();
  if (target->table()->renumbers_tensors && !is_precompiled())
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
