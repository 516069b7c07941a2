#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace shaper {

/// A place in a model. What is not known, or does not apply, is empty.
struct Location {
  std::string model;  ///< Its name in a bundle.
  std::optional<size_t> subgraph;
  std::optional<size_t> operator_index;
  std::string operator_kind;           ///< As the schema has it: `CONV_2D`.
  std::optional<size_t> tensor_index;  ///< For an operator, its first output.
  std::string tensor_name;
};

/// The model, or a file, is at fault. The message names the file and the place; lines after the
/// first are details and hints.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  Error(const std::string& message, Location location)
      : std::runtime_error(message), location_(std::make_shared<Location>(std::move(location))) {}

  /// The operator or tensor that the message names first.
  [[nodiscard]] Location location() const { return location_ ? *location_ : Location{}; }

 private:
  std::shared_ptr<const Location> location_;  ///< Shared, so that a copy cannot throw.
};

/// Something that a file does not determine, and on which a resize depends.
struct Question {
  struct Answer {
    std::string name;
    std::string meaning;
  };

  std::string id;  ///< The same in every run, and for every layer that raises it.
  Location location;
  std::string text;             ///< It names the first operator that raises it, and the constant.
  size_t operators = 1;         ///< How many raise it.
  std::vector<Answer> answers;  ///< The likely one first.
  std::string answer;           ///< Empty while it is open.
  bool is_assumed = false;      ///< It was answered by asking for the likely ones.
};

/// A resize needs answers. Without `Settings::undo_failed_edits`, the model is left with the likely
/// ones: it can be queried, and not saved.
class OpenQuestions : public Error {
 public:
  OpenQuestions(const std::string& message, std::vector<Question> questions)
      : Error(message, questions.at(0).location),
        questions_(std::make_shared<std::vector<Question>>(std::move(questions))) {}

  [[nodiscard]] const std::vector<Question>& questions() const { return *questions_; }

 private:
  std::shared_ptr<const std::vector<Question>> questions_;
};

/// The request is at fault: it is malformed, or names what the model does not have.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// circle-shaper itself is at fault. It is no Error, so that code which expects a model to be
/// refused does not hide it. The Model that threw it can only be destroyed.
class CompilerBug : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

}  // namespace shaper
