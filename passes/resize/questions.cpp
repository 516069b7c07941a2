#include "passes/resize/questions.h"

#include "ir/support/zip.h"
#include "passes/analysis/layer_names.h"
#include "passes/resize/plan.h"

namespace shaper::resize {
namespace {

std::string names_of(std::span<const Reading> readings) {
  return fmt::format("{}", fmt::join(readings | std::views::transform(&Reading::name), ", "));
}

/// It says nothing of where the operator lies, so that repeated layers share it.
std::string id_of(const Doubt& doubt, std::span<const Reading> readings) {
  const std::string pattern =
      fmt::format("{} {} {} {}", info(doubt.op.code()).name, layer_kind(doubt.op), doubt.pattern,
                  doubt.names_sizes ? "" : names_of(readings));
  return fmt::format("{}-{:04x}", doubt.topic, checksum_of(bytes_of(pattern)) & UINT16_MAX);
}

}  // namespace

std::string numbered(std::string_view name, size_t earlier) {
  return earlier == 0 ? std::string(name) : fmt::format("{}_{}", name, earlier + 1);
}

bool outcomes_differ(std::span<const Reading> readings) {
  const auto first = std::ranges::find_if(readings, &Reading::fits);
  return std::any_of(first, readings.end(), [&](const Reading& other) {
    return other.fits && other.outcome != first->outcome;
  });
}

size_t Questions::ask(const Doubt& doubt, std::span<const Reading> readings) {
  if (const Reading* right = known_.settle ? known_.settle(doubt, readings) : nullptr)
    return static_cast<size_t>(right - readings.data());
  auto taken = std::ranges::find_if(readings, &Reading::fits);
  if (doubt.is_guess || outcomes_differ(readings)) {
    const std::string id = id_of(doubt, readings);
    record(id, doubt, readings);
    if (const auto answer = answers_.find(id); answer != answers_.end()) {
      taken = std::ranges::find(readings, answer->second, &Reading::name);
      if (taken == readings.end()) {
        fail<BadRequest>("the question {} has no answer {}; it has {}", id, quote(answer->second),
                         names_of(readings));
      }
      if (!taken->fits)
        refuse<Contradiction>(doubt.op, "the answer {}={} does not fit its readers", id,
                              answer->second);
    }
  }
  return static_cast<size_t>(taken - readings.begin());
}

void Questions::confirm(Doubt doubt, std::string name, std::string meaning) {
  doubt.is_guess = true;
  ask(doubt, std::array{Reading{.name = std::move(name), .meaning = std::move(meaning)}});
}

void Questions::record(const std::string& id, const Doubt& doubt,
                       std::span<const Reading> readings) {
  const auto [place, is_new] = places_.try_emplace(id, asked_.size());
  if (is_new) {
    SizeQuestion question{.id = id,
                          .where = describe(doubt.op.module(), doubt.op.ref()),
                          .locus = locus_of(doubt.op.module(), doubt.op.ref()),
                          .text = doubt.text};
    for (const Reading& reading : readings) {
      if (reading.fits) question.answers.push_back({reading.name, reading.meaning});
    }
    asked_.push_back({.question = std::move(question),
                      .is_guess = doubt.is_guess,
                      .yields_to_weights = doubt.yields_to_weights});
  }
  Asked& asked = asked_[place->second];
  asked.operators.insert(doubt.op.ref());
  asked.question.operators = asked.operators.size();
}

}  // namespace shaper::resize
