#pragma once

// Where a file has several readings that give different models, a resize asks which is meant.

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/findings/findings.h"
#include "ir/handles.h"

namespace shaper::resize {

/// The name of an answer, by the id of its question.
using Answers = std::map<std::string, std::string, std::less<>>;

/// One way to read something in the file.
struct Reading {
  std::string name;
  std::string meaning;
  /// What it comes to at the new sizes. Readings with the same outcome give the same model.
  std::string outcome;
  bool fits = true;  ///< False if the sizes around it rule it out.
};

/// What there are readings of.
struct Doubt {
  std::string_view topic;  ///< The id starts with it.
  Operator op;
  /// What sets it apart within a layer. It must not depend on the new sizes.
  std::string pattern;
  std::string text;  ///< Continues a message about the operator.
  /// Even a lone reading must be confirmed.
  bool is_guess = false;
  /// Which answers it has depends on the new sizes, so they are no part of its id.
  bool names_sizes = false;
  /// Each reading lets another size grow, so one that weights rule out is disproved.
  bool yields_to_weights = false;
};

/// What the caller knows of a kind of network, and its file does not show.
struct Knowledge {
  /// The reading that is right, in which case nothing is asked; or null.
  std::function<const Reading*(const Doubt&, std::span<const Reading>)> settle;
  /// Sizes that stay, such as a ring buffer's. An index bound that equals one stays too, and an
  /// input's axis that is one of them plus an earlier axis is those two end to end.
  std::set<int64_t> fixed_sizes;
};

struct Choices {
  Answers answers;
  bool takes_likely = false;  ///< For all other questions.
  Knowledge known{};
};

/// The questions of one plan.
class Questions {
 public:
  struct Asked {
    SizeQuestion question;
    std::set<NodeRef> operators;
    bool is_guess = false;
    bool yields_to_weights = false;
  };

  Questions(Answers answers, const Knowledge& known)
      : answers_(std::move(answers)), known_(known) {}

  [[nodiscard]] bool is_fixed(Dim size) const {
    return size.is_number() && known_.fixed_sizes.contains(size.offset());
  }

  /// The index of the reading to go on with: the one that is chosen, or else the first that fits,
  /// of which there must be one. Throws BadRequest for an answer that the question does not have.
  size_t ask(const Doubt& doubt, std::span<const Reading> readings);
  /// For something that has one reading, and no proof.
  void confirm(Doubt doubt, std::string name, std::string meaning);

  /// In the order in which they came up.
  [[nodiscard]] const std::vector<Asked>& asked() const { return asked_; }

 private:
  void record(const std::string& id, const Doubt& doubt, std::span<const Reading> readings);

  Answers answers_;
  const Knowledge& known_;
  std::vector<Asked> asked_;
  std::map<std::string, size_t> places_;
};

/// `name`, then `name_2`, and so on.
std::string numbered(std::string_view name, size_t earlier);

/// Whether nobody has chosen its answer, though the likely one may have been taken.
inline bool is_unanswered(const SizeQuestion& question) {
  return question.answer.empty() || question.is_assumed;
}

/// Whether those that fit give more than one model.
bool outcomes_differ(std::span<const Reading> readings);

}  // namespace shaper::resize
