#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ir/support/format.h"

namespace shaper {

/// The operator or tensor that a message is about. It holds copies, as the edit that failed may be
/// undone.
struct Locus {
  size_t graph = 0;
  std::optional<size_t> node;
  std::string kind;
  std::optional<size_t> value;  ///< For a node, its first result.
  std::string name;
};

/// Lines after the first are details and hints.
class Complaint : public std::runtime_error {
 public:
  explicit Complaint(const std::string& message, std::shared_ptr<const Locus> at = nullptr)
      : std::runtime_error(message), locus(std::move(at)) {}

  std::shared_ptr<const Locus> locus;  ///< May be null.
};

/// The model, or a file, is at fault.
class Fault : public Complaint {
 public:
  using Complaint::Complaint;
};

/// What the user asked for is at fault: it is malformed, or does not fit the model.
class BadRequest : public Complaint {
 public:
  using Complaint::Complaint;
};

/// The compiler is at fault. Nothing below the public interface catches it.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class Exception = Fault, class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(fmt::format_string<Arguments...> format,
                                                 Arguments&&... arguments) {
  throw Exception(fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <class Exception = Fault, class... Arguments>
[[noreturn]] void fail_at(const std::shared_ptr<const Locus>& locus,
                          fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Exception(fmt::format(format, std::forward<Arguments>(arguments)...), locus);
}

/// Runs a check of the compiler's own work, so that a Fault is an InternalError. `work` names it.
template <class Check>
void self_check(std::string_view work, const Check& check) {
  try {
    check();
  } catch (const Fault& fault) {
    fail<InternalError>("{} broke the graph: {}", work, fault.what());
  }
}

/// Where messages go. Nothing below the command line prints.
struct Listener {
  std::function<void(std::string_view)> warn = [](std::string_view) {};
  /// May be empty, and is then not called, as tracing costs time.
  std::function<void(std::string_view)> trace;
  /// Told now and then how far a stage has come.
  std::function<void(std::string_view stage, size_t done, size_t total)> progress =
      [](std::string_view, size_t, size_t) {};

  void begin(std::string_view stage) const { progress(stage, 0, 1); }
  /// For every step of a tight loop; of many, it passes on only a few.
  void advance(std::string_view stage, size_t done, size_t total) const {
    constexpr size_t interval = 1U << 10U;
    if (total < interval || done % interval == 0) progress(stage, done, total);
  }
};

/// Text from a model, made safe to show: control characters, invalid UTF-8, backslashes and the
/// quote become C escapes.
std::string escaped(std::string_view text, char quote = '\0');

/// Whether it is UTF-8 without control characters, tabs apart.
bool is_plain_text(std::string_view text);

/// `escaped`, in quotes.
std::string quote(std::string_view text, char mark = '\'');

/// `quote` for a message. The middle of a name that is longer than this is left out.
inline constexpr size_t longest_quoted_name = 120;
std::string quote_shortened(std::string_view name);

/// "1 tensor", "2 tensors".
std::string counted(size_t count, std::string_view noun);
/// "512 B", "1.5 MiB".
std::string spell_bytes(uint64_t bytes);

}  // namespace shaper
