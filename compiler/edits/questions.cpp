// The questions of a resize, as a caller gets them.

#include "compiler/session.h"

namespace shaper {

std::vector<Question> Model::Session::public_questions() const {
  std::vector<Question> all;
  for (const SizeQuestion& each : questions) {
    Question& question = all.emplace_back(Question{.id = each.id,
                                                   .location = location_of(each.locus),
                                                   .text = each.where + ": " + each.text,
                                                   .operators = each.operators,
                                                   .answer = each.answer,
                                                   .is_assumed = each.is_assumed});
    for (const auto& [name, meaning] : each.answers) question.answers.push_back({name, meaning});
  }
  return all;
}

void Model::Session::require_answers() const {
  std::vector<Question> open = public_questions();
  std::erase_if(open, [](const Question& question) { return !question.answer.empty(); });
  if (open.empty()) return;
  std::string message = fmt::format("the file does not determine this resize, so it has {}",
                                    counted(open.size(), "question"));
  for (const Question& question : open) {
    message += fmt::format("\n  {}: {}", question.id, question.text);
    if (question.operators > 1)
      message += fmt::format("; likewise {}", counted(question.operators - 1, "more operator"));
    for (const Question::Answer& answer : question.answers) {
      message += fmt::format("\n    {}{}: {}", answer.name,
                             &answer == question.answers.data() ? " (likely)" : "", answer.meaning);
    }
  }
  message += fmt::format(
      "\n  hint: answer with --choose {}={}, or take all likely answers with --choose likely",
      open[0].id, open[0].answers[0].name);
  throw OpenQuestions(with_path(message), std::move(open));
}

std::vector<Question> Model::questions() const { return session_->public_questions(); }

}  // namespace shaper
