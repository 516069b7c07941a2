// Making a Model run where it is going.

#include "compiler/firmware.h"
#include "compiler/transaction.h"
#include "passes/edit/driver.h"
#include "passes/edit/inliner.h"
#include "passes/edit/recurrent/steps.h"
#include "passes/lower/listing.h"
#include "passes/lower/stages.h"
#include "passes/target/fit.h"
#include "passes/target/language_breaches.h"

namespace shaper {
namespace {

/// These tidy up after lowerings, and make no operator of another kind.
Rewrites cleanup_for(const Rewrites& asked) {
  return {.names = {"fold_constants", "remove_redundant_reshape", "remove_unnecessary_reshape",
                    "remove_redundant_transpose", "common_subexpression_elimination"},
          .output_path = asked.output_path,
          .fuse_transpose_conv_activation = asked.fuse_transpose_conv_activation,
          .left_out = asked.left_out,
          .output_format = asked.output_format};
}

std::string line_for(const Module& module, const TargetFindings::Obstacle& obstacle) {
  const auto [graph, node] = obstacle.node;
  const std::string place = node ? describe(module, obstacle.node) + ": " : locate(module, graph);
  return fmt::format("{}{}; {}", place, obstacle.reason, obstacle.advice);
}

/// A reason may end in a hint of its own, after a semicolon.
void add_reasons(const Module& module, const lower::Ledger& ledger, TargetFindings& found) {
  for (TargetFindings::Obstacle& obstacle : found.obstacles) {
    if (!obstacle.node.node || obstacle.falls_back) continue;
    const auto reason = ledger.reasons.find(module[obstacle.node].inherits_from);
    if (reason == ledger.reasons.end()) continue;
    const bool has_hint = reason->second.find(';') != std::string::npos;
    obstacle.advice = fmt::format("it is not lowered, as {}{}", reason->second,
                                  has_hint ? "" : "; " + obstacle.advice);
  }
}

std::string list_fatal(const Module& module, const TargetFindings& found) {
  std::string lines;
  for (const TargetFindings::Obstacle& obstacle : found.obstacles) {
    if (!obstacle.falls_back) lines += "\n  " + line_for(module, obstacle);
  }
  return lines;
}

}  // namespace

std::vector<Firings> lowerings_fired(const std::vector<size_t>& counts) {
  std::vector<Firings> fired;
  for (size_t row = 0; row < counts.size(); ++row) {
    if (counts[row] > 0)
      fired.push_back({.rewrite = lower::all_lowerings()[row].name, .count = counts[row]});
  }
  return fired;
}

void add_firings(const std::vector<Firings>& more, std::vector<Firings>& all) {
  for (const Firings& each : more) {
    const auto same = std::ranges::find(all, each.rewrite, &Firings::rewrite);
    if (same == all.end()) {
      all.push_back(each);
    } else {
      same->count += each.count;
    }
  }
}

bool Model::Session::is_precompiled() const {
  return std::ranges::any_of(module()[GraphId(0)].nodes(), &Node::is_precompiled);
}

Target Model::Session::target_for(std::optional<FileFormat> asked) const {
  const Format format = binary_format_of(asked, target ? target->format() : module_->format);
  Target where = target ? Target::named(target->name(), format) : Target::default_for(format);
  if (is_for_cpu && !where.is_named()) where = where.runtime();
  return is_in_litertlm && !asked ? where.in_litert_lm() : where;
}

size_t Model::Session::inline_composites(const std::vector<GraphId>& graphs, Purpose purpose) {
  size_t count = 0;
  apply_patches(module_->format, [&](Editor& editor) {
    for (const GraphId graph : graphs) {
      // The list grows by the composites that were inside others.
      for (size_t next = 0; next < module()[graph].callers().size();) {
        const Operator op(module(), {graph, module()[graph].callers()[next++]});
        if (op.node().erased || !op.is(OpCode::STABLEHLO_COMPOSITE)) continue;
        Patch patch(editor, op, purpose);
        if (try_to_build(inline_call, patch, op) && editor.apply(patch)) ++count;
      }
    }
  });
  return count;
}

std::vector<Firings> Model::Session::lower(const Target& where, bool only_early) {
  infer();
  std::vector<Firings> fired;
  if (!lower::needs_lowering(*module_, where, only_early)) return fired;
  apply_patches(where, [&](Editor& editor) {
    fired = lowerings_fired(lower::lower_all(editor, only_early, ledger, listener_));
  });
  return fired;
}

std::vector<Firings> Model::Session::lower_stage(const Target& where, bool is_first) {
  const auto stage = is_first ? lower::Lowering::Kind::first : lower::Lowering::Kind::last;
  std::vector<Firings> all;
  for (bool goes_on = true; goes_on;) {
    infer();
    if (!lower::needs_stage(*module_, where, stage)) break;
    if (!is_first) {
      settle_sizes();
      restructure(recurrent::reserve_loops);
    }
    apply_patches(where, [&](Editor& editor) {
      const auto fired = lowerings_fired(lower::step_stage(editor, stage, ledger, listener_));
      add_firings(fired, all);
      goes_on = !fired.empty();
    });
  }
  return all;
}

TargetFindings Model::Session::findings_for(const Target& where) {
  infer();
  if (!fit_ || fit_->first != where)
    fit_.emplace(where, check_fit(*module_, where.is_program() ? where.runtime() : where));
  TargetFindings found = fit_->second;
  add_reasons(*module_, ledger, found);
  Breaches breaches;
  if (where.is_mediapipe()) breaches = mediapipe_breaches();
  if (where.is_litert_lm() && language)
    breaches = lm::find_breaches(*module_, {*module_, language->states}, *language);
  for (const Breach& breach : breaches) {
    found.obstacles.push_back({.node = {GraphId(0), NodeId{}},
                               .reason = where.name() + " " + breach.reason,
                               .advice = breach.advice});
  }
  return found;
}

std::optional<TargetFindings> Model::Session::target_findings() {
  return target ? std::optional(findings_for(*target)) : std::nullopt;
}

bool Model::Session::has_fatal_obstacle(const Target& where) {
  return !std::ranges::all_of(findings_for(where).obstacles, &TargetFindings::Obstacle::falls_back);
}

void Model::Session::require_fit(const Target& where) {
  const TargetFindings found = findings_for(where);
  const auto fatal =
      std::ranges::find(found.obstacles, false, &TargetFindings::Obstacle::falls_back);
  if (fatal == found.obstacles.end()) return;
  fail_at(locus_of(*module_, fatal->node), "it does not run on its target{}",
          list_fatal(*module_, found));
}

FileFormat Model::format() const { return file_format_of(session_->target_for({}).format()); }

TargetResult Model::Session::retarget(std::string_view name, const Rewrites& rewrites,
                                      const std::function<void()>& before_rewrites) {
  const Format usual = Target::format_read_by(name).value_or(module_->format);
  const auto asked = output_format_of(rewrites);
  target = Target::named(name, binary_format_of(asked, usual));
  target = target_for(asked);
  is_target_implied = false;
  if (is_for_micro(target)) fix_unnamed_batch("TFLite Micro");
  const Target needed = target->is_program() ? target->runtime() : *target;
  TargetResult result;
  ledger = {};
  const auto record = [&](const std::vector<Firings>& fired) {
    add_firings(fired, result.lowerings);
    return !fired.empty();
  };
  const auto tidy = [&] { add_firings(rewrite(cleanup_for(rewrites), false), result.rewrites); };
  // Its vision Tasks take only one subgraph.
  if (target->is_mediapipe() && module_->graphs.size() > 1) {
    if (const size_t count = inline_composites({GraphId(0)}, Purpose::requested); count > 0)
      record({{.rewrite = "composite", .count = count}});
  }
  record(lower(needed, true));
  const bool has_new_shapes = record(lower_stage(needed, true));
  before_rewrites();
  result.rewrites = rewrite(rewrites);
  if (has_new_shapes) tidy();
  for (bool goes_on = true; goes_on;) {
    if (record(lower(needed, false))) {
      tidy();
      record(lower(needed, false));
    }
    goes_on = record(lower_stage(needed, false));
    if (goes_on) tidy();
  }
  if (target->is_mediapipe()) prepare_for_mediapipe();
  result.notes = ledger.notes();
  return result;
}

TargetResult Model::retarget(std::string_view name, const Rewrites& rewrites) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] { return session_->retarget(name, rewrites, [] {}); });
}

TargetFit Model::target_fit() {
  return session_->ask([&](const Module& module) {
    TargetFit fit;
    const auto found = session_->target_findings();
    if (!found) return fit;
    fit.partitions = found->partitions;
    fit.target = found->name;
    for (const TargetFindings::Obstacle& obstacle : found->obstacles)
      (obstacle.falls_back ? fit.left_to_cpu : fit.obstacles).push_back(line_for(module, obstacle));
    return fit;
  });
}

std::string target_tables() { return list_targets(); }

}  // namespace shaper
