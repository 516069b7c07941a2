#include "passes/target/target.h"

#include <map>

#include "ir/support/diagnostics.h"
#include "passes/target/table.h"
#include "passes/target/tables/common_limits.h"
#include "passes/target/versions.h"

namespace shaper {
namespace {

using Kind = Obstacle::Kind;

/// Several rows may list one operator, each with other types.
std::span<const Kernels* const> kernels_of(const TargetTable& table, OpCode code) {
  static const auto index = [] {
    std::map<const TargetTable*, std::array<std::vector<const Kernels*>, all_codes.size()>>
        by_table;
    for (const TargetTable* each : all_targets()) {
      auto& by_code = by_table[each];
      for (const Kernels& row : each->kernels) {
        for (const OpCode listed : row.codes) by_code[row_of(listed)].push_back(&row);
      }
    }
    return by_table;
  }();
  return index.at(&table)[row_of(code)];
}

bool takes_type(const Kernels& row, TensorType type) {
  return row.types.empty() || std::ranges::count(row.types, type) > 0;
}

size_t highest_rank_in(Operator op) {
  size_t rank = 0;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot)
    rank = std::max(rank, when::rank(op.operand(slot)));
  for (size_t index = 0; index < op.node().results.size(); ++index)
    rank = std::max(rank, when::rank(op.result(index)));
  return rank;
}

std::optional<Obstacle> first_hit(const std::vector<Limit>& limits, Operator op,
                                  std::optional<std::string_view> waived = {}) {
  const auto hit = std::ranges::find_if(
      limits, [&](const Limit& limit) { return limit.reason != waived && limit.is_hit(op); });
  if (hit == limits.end()) return std::nullopt;
  return Obstacle{Kind::limit, std::string(hit->reason), std::string(hit->advice)};
}

std::optional<Obstacle> kernel_obstacle(const TargetTable& table, Operator op) {
  const TensorType type = data_of(op).type();
  Obstacle missing{Kind::no_kernel, "has no kernel for it"};
  for (const Kernels* row : kernels_of(table, op.code())) {
    if (op.is(OpCode::CUSTOM) && !row->custom_names.empty() &&
        std::ranges::count(row->custom_names, op.node().custom_name) == 0)
      continue;
    if (!takes_type(*row, type)) {
      missing = {Kind::type, fmt::format("has no kernel for {}", name_of(type))};
      continue;
    }
    if (const size_t rank = highest_rank_in(op); rank > row->rank)
      return Obstacle{Kind::rank, fmt::format("takes rank {} at most, not {}", row->rank, rank)};
    return first_hit(row->limits, op);
  }
  return missing;
}

const TargetTable& table_named(std::string_view name) {
  const std::vector<const TargetTable*> tables = all_targets();
  const auto found = std::ranges::find(tables, name.substr(0, name.find(':')), &TargetTable::name);
  if (found == tables.end()) {
    fail<BadRequest>("there is no target {}\n  the targets are: {}", quote(name),
                     fmt::join(tables | std::views::transform(&TargetTable::name), ", "));
  }
  return **found;
}

}  // namespace

Tensor data_of(Operator op) {
  using enum Role;
  for (const Role role : {input, left, inputs, table, when_true, updates, on_value, fill}) {
    if (op[role]) return op[role];
  }
  return op.result();
}

std::vector<const TargetTable*> all_targets() {
  return {&litert_table(),  &gpu_table(),   &micro_table(),
          &ethos_u_table(), &onert_table(), &luci_table()};
}

std::optional<Format> Target::format_read_by(std::string_view name) {
  return table_named(name).format;
}

Target Target::named(std::string_view name, Format format) {
  Target target(format);
  const TargetTable& table = *(target.table_ = &table_named(name));
  const size_t colon = name.find(':');
  if (table.format.value_or(format) != format) {
    fail<BadRequest>("the target {} reads only {} files\n  hint: give the output that extension",
                     table.name, format == Format::circle ? ".tflite" : ".circle");
  }
  if (colon == std::string_view::npos) return target;
  target.release_ = name.substr(colon + 1);
  if (table.highest_version == nullptr || target.release_.empty() ||
      !table.highest_version(target.release_, OpCode::ADD))
    fail<BadRequest>("the target {} has no release {}\n  hint: --list_targets gives the releases",
                     table.name, quote(target.release_));
  return target;
}

std::string Target::name() const {
  if (table_ == nullptr) return format_ == Format::circle ? "Circle" : "TFLite";
  return fmt::format("{}{}{}", table_->name, release_.empty() ? "" : ":", release_);
}

bool Target::is_delegate() const { return table_ != nullptr && table_->fallback != nullptr; }

Target Target::runtime() const {
  Target under = *this;
  if (is_delegate()) under.table_ = table_->fallback;
  return under;
}

Target Target::for_draft() const {
  Target lenient = *this;
  lenient.is_for_draft_ = true;
  return lenient;
}

bool Target::has(OpCode code) const {
  if (format_ == Format::tflite && info(code).is_circle_only()) return false;
  return table_ == nullptr || (!kernels_of(*table_, code).empty() &&
                               (release_.empty() || table_->highest_version(release_, code) > 0));
}

bool Target::has(OpCode code, TensorType type, size_t rank) const {
  if (!has(code) || table_ == nullptr) return has(code);
  return std::ranges::any_of(kernels_of(*table_, code), [&](const Kernels* row) {
    return takes_type(*row, type) && rank <= row->rank;
  });
}

size_t Target::highest_rank(OpCode code) const {
  if (table_ == nullptr || !has(code)) return max_rank;
  return std::ranges::max(kernels_of(*table_, code), {}, &Kernels::rank)->rank;
}

std::optional<Obstacle> Target::version_obstacle(Operator op) const {
  if (table_->highest_version == nullptr || op.is(OpCode::CUSTOM)) return std::nullopt;
  const int32_t highest = table_->highest_version(release_, op.code()).value_or(0);
  const int32_t version = std::max(op.node().version, least_version(op));
  if (version <= highest) return std::nullopt;
  return Obstacle{Kind::version,
                  fmt::format("has versions up to {}, and this is version {}", highest, version),
                  "use a later release"};
}

std::optional<Obstacle> Target::obstacle(Operator op) const {
  if (!has(op.code())) {
    const bool came_later = !release_.empty() && table_->highest_version("", op.code()) > 0;
    return Obstacle{Kind::no_kernel, "has no kernel for it",
                    came_later ? "use a later release" : ""};
  }
  if (table_ == nullptr) return std::nullopt;
  if (auto obstacle = kernel_obstacle(*table_, op)) return obstacle;
  const auto waived = is_for_draft_ ? std::optional(limits::static_shapes().reason) : std::nullopt;
  if (auto obstacle = first_hit(table_->limits, op, waived)) return obstacle;
  return version_obstacle(op);
}

}  // namespace shaper
