#include "passes/target/target.h"

#include "ir/support/diagnostics.h"
#include "passes/target/speed/speeds.h"
#include "passes/target/table.h"
#include "passes/target/tables/litert_lm.h"
#include "passes/target/tables/mediapipe.h"
#include "passes/target/versions.h"

namespace shaper {
namespace {

using Kind = Obstacle::Kind;

bool takes_type(const Kernels& row, TensorType type) {
  return row.types.empty() || std::ranges::count(row.types, type) > 0;
}

bool takes_name(const Kernels& row, Operator op) {
  return !op.is(OpCode::CUSTOM) || row.custom_names.empty() ||
         std::ranges::count(row.custom_names, op.node().custom_name) > 0;
}

[[gnu::flatten]] size_t highest_rank_in(Operator op) {
  size_t rank = 0;
  for (size_t slot = 0; slot < op.node().operands.size(); ++slot)
    rank = std::max(rank, op.operand(slot).rank());
  for (size_t index = 0; index < op.node().results.size(); ++index)
    rank = std::max(rank, op.result(index).rank());
  return rank;
}

/// 0 if the row takes the operator's ranks, as most take any.
size_t excessive_rank(const Kernels& row, Operator op) {
  const size_t rank = row.rank == max_rank ? 0 : highest_rank_in(op);
  return rank > row.rank ? rank : 0;
}

/// The row for the operator's type; failing that, one for another type; or null.
const Kernels* row_for(const TargetTable& table, Operator op, TensorType type) {
  const Kernels* found = nullptr;
  for (const Kernels& row : table.kernels.of(op.code())) {
    if (!takes_name(row, op)) continue;
    found = &row;
    if (takes_type(row, type)) break;
  }
  return found;
}

/// A delegate goes by the stated version alone. A runtime also needs the features behind it.
int32_t version_for(const TargetTable& table, Operator op) {
  return std::max(op.node().version, table.fallback != nullptr ? 1 : needed_version(op));
}

/// A kernel runs in the place of such a composite, and so only the CPU runs its decomposition.
bool belongs_to_native_composite(Operator op) {
  const Module& module = op.module();
  return lm::is_native_composite(op) ||
         lm::is_native_composite({module, module.directory().first_caller(op.ref().graph)});
}

const KnownTarget& known_target(std::string_view name) {
  static constexpr KnownTarget litert_lm{lm::target_name, gpu_table, Format::tflite};
  static constexpr KnownTarget mediapipe{mediapipe::target_name, gpu_table, Format::tflite};
  if (name == litert_lm.name) return litert_lm;
  if (name == mediapipe.name) return mediapipe;
  const auto* found =
      std::ranges::find(known_targets, name.substr(0, name.find(':')), &KnownTarget::name);
  if (found == known_targets.end()) {
    fail<BadRequest>("there is no target {}\n  the targets are: {}, {}, {}", quote(name),
                     fmt::join(known_targets | std::views::transform(&KnownTarget::name), ", "),
                     lm::target_name, mediapipe.name);
  }
  return *found;
}

}  // namespace

std::optional<Format> Target::format_read_by(std::string_view name) {
  return known_target(name).format;
}

Target Target::named(std::string_view name, Format format) {
  const KnownTarget& known = known_target(name);
  if (known.format.value_or(format) != format) {
    fail<BadRequest>("the target {} reads only {} files\n  hint: give the output that extension",
                     known.name, format == Format::circle ? ".tflite" : ".circle");
  }
  Target target(format);
  target.table_ = &known.table();
  if (name == lm::target_name || name == mediapipe::target_name) target.program_ = known.name;
  target.is_in_litert_lm_ = target.is_litert_lm();
  target.is_named_ = !target.is_program();
  if (name == known.name) return target;
  const std::string_view number = name.substr(known.name.size() + 1);
  const auto release = known.table == litert_table ? release_named(number) : std::nullopt;
  if (!release) {
    fail<BadRequest>("the target {} has no release {}\n  hint: --list_targets gives the releases",
                     known.name, quote(number));
  }
  target.release_ = *release;
  target.names_release_ = true;
  return target;
}

Target Target::default_for(Format format) {
  Target target(format);
  target.table_ = format == Format::tflite ? &gpu_table() : &onert_table();
  return target;
}

Target Target::in_litert_lm() const {
  Target target = *this;
  target.is_in_litert_lm_ = true;
  return target;
}

std::string Target::name() const {
  if (is_program()) return std::string(program_);
  if (table_ == nullptr) return format_ == Format::circle ? "Circle" : "TFLite";
  if (!names_release_) return std::string(table_->name);
  return fmt::format("{}:{}.{}", table_->name, release_.series, release_.number);
}

bool Target::is_litert_lm() const { return program_ == lm::target_name; }

bool Target::is_mediapipe() const { return program_ == mediapipe::target_name; }

bool Target::is_delegate() const { return table_ != nullptr && table_->fallback != nullptr; }

Target Target::runtime() const {
  Target under = *this;
  if (is_delegate()) under.table_ = table_->fallback;
  return under;
}

int32_t Target::highest_version(const TargetTable& table, OpCode code) const {
  if (table.versions == nullptr || code == OpCode::CUSTOM) return INT32_MAX;
  return names_release_ ? highest_version_in(release_, code) : (*table.versions)[row_of(code)];
}

bool Target::came_later(const TargetTable& table, OpCode code, TensorType type) const {
  return release_ != newest_release && table.newest_types &&
         std::ranges::any_of(table.newest_types->of(code),
                             [&](const Kernels& row) { return takes_type(row, type); });
}

bool Target::has(OpCode code) const {
  if (format_ == Format::tflite && info(code).is_circle_only()) return false;
  return table_ == nullptr ||
         (!table_->kernels.of(code).empty() && highest_version(*table_, code) > 0);
}

bool Target::has(OpCode code, TensorType type, size_t rank) const {
  if (!has(code) || table_ == nullptr) return has(code);
  if (came_later(*table_, code, type)) return false;
  return std::ranges::any_of(table_->kernels.of(code), [&](const Kernels& row) {
    return takes_type(row, type) && rank <= row.rank;
  });
}

size_t Target::highest_rank(OpCode code) const {
  if (table_ == nullptr || !has(code)) return max_rank;
  return std::ranges::max(table_->kernels.of(code) | std::views::transform(&Kernels::rank));
}

bool Target::holds(const Limit& limit) const {
  return !(limit.is_for_older_releases && release_ == newest_release) &&
         !(limit.spares_litert_lm && is_in_litert_lm_);
}

void Target::add_obstacles(const TargetTable& table, Operator op, Obstacles& found,
                           bool only_wrong) const {
  const Severity refused = table.fallback != nullptr ? Severity::slow : Severity::missing;
  const auto refuse = [&](Kind kind, auto asked, auto highest) {
    found.push_back({kind, refused, &table, nullptr, static_cast<int32_t>(asked),
                     static_cast<int32_t>(highest)});
  };
  const auto check = [&](std::span<const Limit> limits) {
    for (const Limit& limit : limits) {
      if ((only_wrong && limit.severity != Severity::wrong) || !holds(limit) || !limit.is_hit(op))
        continue;
      const Severity severity = limit.severity == Severity::missing ? refused : limit.severity;
      found.push_back({Kind::limit, severity, &table, &limit});
    }
  };

  const bool is_own = (is_in_litert_lm_ && lm::is_own_operator(op)) ||
                      (is_mediapipe() && mediapipe::is_own_operator(op));
  if (is_own && &table == &litert_table()) return;
  const TensorType type = data_of(op).type();
  const Kernels* row = row_for(table, op, type);
  const int32_t highest = highest_version(table, op.code());
  if (row == nullptr || highest == 0) {
    refuse(Kind::no_kernel, 0, row == nullptr ? 0 : (*table.versions)[row_of(op.code())]);
  } else if (!takes_type(*row, type) || came_later(table, op.code(), type)) {
    refuse(Kind::type, type, takes_type(*row, type));
  } else {
    if (const size_t rank = excessive_rank(*row, op); rank > 0) refuse(Kind::rank, rank, row->rank);
    check(row->limits);
  }
  check(table.limits);
  if (table.merging) check({&table.merging->lost_result, 1});
  if (only_wrong || row == nullptr || highest == 0 || highest == INT32_MAX) return;
  if (const int32_t version = version_for(table, op); version > highest)
    refuse(Kind::version, version, highest);
}

Obstacles Target::obstacles(Operator op) const {
  Obstacles found;
  if (format_ == Format::tflite && info(op.code()).is_circle_only()) {
    found.push_back({Kind::no_kernel, Severity::missing});
    return found;
  }
  if (table_ == nullptr) return found;
  if (is_in_litert_lm_ && table_ == &gpu_table() && belongs_to_native_composite(op))
    return runtime().obstacles(op);
  add_obstacles(*table_, op, found);
  if (!is_delegate()) return found;
  const bool is_left = is_left_to_cpu(found);
  if (is_left) {
    const auto never_run = std::ranges::remove(found, Severity::wrong, &Obstacle::severity);
    found.erase(never_run.begin(), never_run.end());
  }
  if (is_left || table_->takes_one_partition) add_obstacles(*table_->fallback, op, found);
  return found;
}

bool Target::may_misread(Operator op) const {
  Obstacles found;
  for (const TargetTable* table = table_; table != nullptr; table = table->fallback)
    add_obstacles(*table, op, found, /*only_wrong=*/true);
  return std::ranges::count(found, Severity::wrong, &Obstacle::severity) > 0;
}

std::optional<Obstacle> Target::obstacle(Operator op) const {
  const Obstacles all = obstacles(op);
  if (all.empty()) return std::nullopt;
  return *std::ranges::max_element(all, {}, &Obstacle::severity);
}

const speed::Speeds* Target::speeds() const {
  if (table_ == nullptr || release_ != newest_release) return nullptr;
  return is_delegate() && !is_named_ ? table_->fallback->speeds : table_->speeds;
}

std::optional<Obstacle> Target::why_on_reference_kernel(Operator op) const {
  Obstacles found;
  add_obstacles(speeds()->delegate, op, found);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

bool is_left_to_cpu(const Obstacles& obstacles) {
  return std::ranges::any_of(obstacles, [](const Obstacle& obstacle) {
    return obstacle.table == nullptr || obstacle.severity == Severity::slow;
  });
}

}  // namespace shaper
