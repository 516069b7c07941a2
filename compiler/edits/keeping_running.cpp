// The last step before a model is written: one that ran right on its target must still do so.

#include "compiler/session.h"
#include "compiler/transaction.h"
#include "passes/analysis/in_place.h"
#include "passes/edit/shared_subgraphs.h"
#include "passes/lower/control_flow.h"
#include "passes/lower/new_problems.h"
#include "passes/target/table.h"

namespace shaper {
namespace {

/// A lowering can move a delegate's partitions, and so bring further wrong forms into effect.
constexpr int most_rounds = 8;

bool runs_on_litert(const Target& target) { return target.runtime().table() == &litert_table(); }

[[noreturn]] void refuse_misreadings(const Module& module, const Target& target,
                                     const std::vector<Problem>& problems) {
  std::string lines;
  for (const auto& [node, obstacle] : problems)
    lines += fmt::format("\n  {}: {}", describe(module, node), to_string(obstacle));
  fail_at(locus_of(module, problems.front().node),
          "it would be wrong on its default target, and no lowering helps{}\n"
          "  hint: if it is for another runtime, name that, as in --target {}",
          lines, target.format() == Format::circle ? "luci" : "litert");
}

}  // namespace

class Model::Session::Keeper {
 public:
  Keeper(Session& session, const Target& target)
      : session_(session),
        target_(target),
        history_{.has_new_operators = session.restructurings > 0,
                 .has_unjudged_changes =
                     session.has_unjudged_changes || session.given().resized() ||
                     !session.assumptions().empty() ||
                     session.rewritten_for.value_or(target.format()) != target.format(),
                 .is_converted_to_tflite = session.module().format == Format::circle &&
                                           target.format() == Format::tflite} {}

  [[nodiscard]] bool has_work() const {
    return target_.is_named() || history_.has_new_operators || history_.has_unjudged_changes ||
           history_.is_converted_to_tflite;
  }

  /// Returns the wrong forms that are left.
  std::vector<Problem> run(std::vector<Firings>& fired) {
    if (runs_on_litert(target_)) separate_subgraphs();
    if (runs_on_litert(target_)) copy_branch_outputs();
    // Every edit ends by adding the copies against this.
    if ((runs_on_litert(target_) || history_.has_new_operators) &&
        !find_in_place_hazards(session_.inferred()).empty())
      edit([](Editor& /*editor*/) {});
    if (!target_.is_named()) return lower_new_problems(fired);
    if (session_.has_fatal_obstacle(target_)) add_firings(session_.lower(target_, false), fired);
    return {};
  }

 private:
  /// New sizes alone leave every tensor its index.
  void edit(const std::function<void(Editor&)>& change) {
    session_.apply_patches(target_, change, !history_.has_new_operators);
  }

  /// LiteRT prepares a subgraph without dynamic tensors just once, for one of its callers.
  void separate_subgraphs() {
    if (!has_shared_subgraphs(session_.module(), Callers::branches_and_loops)) return;
    session_.transform([](Module& module, Inference& /*inference*/) {
      module.adopt_facts();
      copy_shared_subgraphs(module, Callers::branches_and_loops);
    });
  }

  void copy_branch_outputs() {
    const auto outputs = lower::find_faulty_branch_outputs(session_.inferred());
    if (!outputs.empty())
      edit([&](Editor& editor) { lower::copy_branch_outputs(editor, outputs); });
  }

  std::vector<Problem> lower_new_problems(std::vector<Firings>& fired) {
    std::optional<lower::Inheritance> known;
    const auto inheritance = [&]() -> const lower::Inheritance& {
      if (known) return *known;
      // That costs nothing in the many runs that have nothing to excuse.
      const std::unique_ptr<Module> original = session_.read_again();
      return original ? known.emplace(*original, target_) : known.emplace();
    };
    bool has_changed = true;
    for (int round = 0;; ++round) {
      auto problems = lower::find_new_problems(session_.inferred(), target_, history_, inheritance);
      if (problems.all.empty() || !has_changed || round == most_rounds) return problems.fatal;
      edit([&](Editor& editor) {
        const auto now =
            lowerings_fired(lower::lower_these(editor, problems.all, session_.listener()));
        add_firings(now, fired);
        has_changed = !now.empty();
      });
    }
  }

  Session& session_;
  Target target_;
  lower::History history_;
};

std::vector<Firings> Model::Session::keep_running(std::optional<FileFormat> asked,
                                                  IfWrong if_wrong) {
  std::vector<Firings> fired;
  const Target where = target_for(asked);
  if (is_for_mediapipe(asked)) prepare_for_mediapipe();
  Keeper keeper(*this, where);
  if (kept_running_for == where.format() || !keeper.has_work()) return fired;
  const std::vector<Problem> wrong = keeper.run(fired);
  if (wrong.empty()) {
    kept_running_for = where.format();
  } else if (if_wrong == IfWrong::refuse) {
    refuse_misreadings(*module_, where, wrong);
  }
  return fired;
}

void Model::Session::with_finished(std::optional<FileFormat> format,
                                   const std::function<void()>& write) {
  require_same_meaning();
  // A lowering may bake in the sizes that are given now, and the caller may give others next.
  std::optional<Transaction> trial(std::in_place, *this, Transaction::Kind::trial);
  const size_t before = restructurings;
  keep_running(format, IfWrong::refuse);
  if (restructurings == before) trial.reset();
  if (target) require_fit(target_for(format));
  if (!target && is_for_mediapipe(format)) require_no_new_breach();
  if (format != FileFormat::text) move_plan_to(target_for(format).format());
  finished();
  write();
  if (trial) trial->undo();
}

}  // namespace shaper
