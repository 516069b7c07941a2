// Rewriting a Model.

#include "compiler/transaction.h"
#include "ir/lookup.h"
#include "passes/metadata/operator_indices.h"
#include "passes/rewrite/driver.h"
#include "passes/rewrite/one/sparsify.h"
#include "passes/rewrite/table.h"
#include "passes/target/fit.h"

namespace shaper {
namespace {

/// No table can tell which rewrites a model survives that its default target runs only by luck.
bool allows_presets(const Module& module, const Target& target, const Listener& listener) {
  const auto found = target.is_named() ? std::nullopt : find_erratic_call(module, target);
  if (found) {
    listener.warn(
        fmt::format("only rewrites that are named are made, because of {}: {} to run it reliably\n"
                    "  hint: fix the input shapes, or name another runtime, as in --target luci",
                    describe(module, found->node), to_string(found->obstacle)));
  }
  return !found;
}

}  // namespace

std::vector<RewriteInfo> available_rewrites() {
  std::vector<RewriteInfo> infos;
  for (const rewrite::Row& row : rewrite::all_rewrites())
    infos.push_back(
        {.name = row.name, .summary = row.summary, .in_o1 = row.in_o1, .in_o2 = row.in_o2});
  return infos;
}

std::vector<Firings> Model::Session::rewrite(const Rewrites& chosen, bool are_requested) {
  const auto rows = rewrite::all_rewrites();
  const Target where = target_for(output_format_of(chosen));
  rewrite::RewriteOptions options{.fuse_transpose_conv_activation =
                                      chosen.fuse_transpose_conv_activation};
  const auto row_of = [&](const std::string& name) {
    const auto row = std::ranges::find(rows, name, &rewrite::Row::name);
    if (row == rows.end()) fail<BadRequest>("there is no rewrite {}", quote(name));
    return static_cast<size_t>(row - rows.begin());
  };
  for (const std::string& name : chosen.names) options.flags.set(row_of(name));
  const auto named = options.flags;
  if (are_requested) options.requested = named;
  for (size_t row = 0; row < rows.size(); ++row) {
    options.preset[row] = chosen.o1 && rows[row].in_o1;
    if (options.preset[row] || (chosen.o2 && rows[row].in_o2)) options.flags.set(row);
  }
  options.unnamed = options.flags & ~named;
  rewrite::RewriteOptions::Flags left_out;
  for (const std::string& name : chosen.left_out) left_out.set(row_of(name));
  if ((options.flags & ~left_out).none()) return {};
  // As in circle2circle, this one needs no flag.
  const auto separation = static_cast<size_t>(rewrite::Flag::sep_transposeconv_actfunc);
  options.flags.set(separation);
  options.preset.set(separation);
  options.flags &= ~left_out;

  std::vector<size_t> counts;
  transform([&](Module& module, Inference& inference) {
    if ((chosen.o1 || chosen.o2) && !allows_presets(module, where, listener_))
      options.flags &= named;
    counts = rewrite::run(module, inference, where, options, listener_);
  });
  std::vector<Firings> fired;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (counts[row] > 0) fired.push_back({.rewrite = rows[row].name, .count = counts[row]});
  }
  if (!fired.empty()) rewritten_for = where.format();
  return fired;
}

std::vector<Firings> Model::rewrite(const Rewrites& chosen) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] { return session_->rewrite(chosen); });
}

void Model::generate_profile_data() {
  const Session::Transaction transaction(*session_);
  session_->guard([&] { add_origin_tables(session_->edit()); });
}

void Model::sparsify(const Sparsity& how) {
  const Session::Transaction transaction(*session_);
  session_->guard([&] {
    const Target target = session_->target_for(how.output_format);
    session_->apply_patches(target, [&](Editor& editor) {
      rewrite::sparsify(editor, find_tensor(editor.module(), session_->entry, how.tensor),
                        {.order = how.traversal_order,
                         .format = how.format,
                         .block_sizes = how.block_size,
                         .blocked_axes = how.block_map});
    });
    session_->rewritten_for = target.format();
  });
}

}  // namespace shaper
