#pragma once

#include "compiler/session.h"
#include "passes/analysis/language_model.h"
#include "passes/resize/resize.h"

namespace shaper {

/// Turns the options for language models into copies of signatures, and resizes.
class Model::LanguageEdit {
 public:
  /// Where the model is going. Only a bundle's runtime knows placeholders, and only a .litertlm
  /// file can say which number is to take their place.
  enum class Output : uint8_t { plain, task, litertlm };

  static bool is_asked(const Pipeline& asked) {
    return asked.context || !asked.prefill.empty() || asked.dynamic_context;
  }

  /// Fails unless the session holds a language model. Call these within its guard.
  LanguageEdit(Session& session, const Pipeline& asked, Output output);
  /// Returns the lines for the summary. The session's settings then have the new context.
  std::vector<std::string> run();
  /// Afterwards, gives another model of the bundle the new length of the caches that it reads.
  void follow(Session& other) const;

 private:
  /// A prefill signature that is wanted.
  struct Prefill {
    const lm::Step* source;
    int64_t length;
    std::string key;
  };

  static lm::LanguageModel settled(Session& session);
  [[nodiscard]] lm::LanguageModel present() const;
  void check_request() const;
  [[nodiscard]] std::vector<Prefill> wanted_prefills() const;
  [[nodiscard]] std::vector<Prefill> fitting_prefills() const;
  [[nodiscard]] Prefill prefill_of(int64_t length) const;
  void check_prefill(int64_t length) const;
  [[nodiscard]] int64_t new_cache_length(const std::vector<Prefill>& prefills) const;
  void set_prefill_signatures(const std::vector<Prefill>& prefills);
  void check_positions();
  void resize(const GivenSize& cache, const std::map<std::string, GivenSize>& tokens);
  void drop_prefill_logits();
  void make_dynamic();

  Session& session_;
  const Pipeline& asked_;
  Output output_;
  lm::LanguageModel before_;
  resize::Choices choices_;
  int64_t context_;
  int64_t cache_length_;
};

}  // namespace shaper
