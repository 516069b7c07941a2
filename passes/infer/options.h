#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace shaper {

class Operation;

/// Conditions on the input sizes, as `parse_conditions` reads them.
struct Assumption {
  std::string text;
  /// Whose sizes it names. Without one they are the first subgraph's, or else any other's.
  std::optional<std::string> signature;
};

struct InferenceOptions {
  /// Refuse a model whose parts disagree, instead of warning.
  bool strict = false;
  /// Keep stored sizes where the rules find none.
  bool trust_declared = false;
  std::vector<Assumption> assumptions;
  /// Rules for custom operators, by name. They go before the built-in ones.
  std::map<std::string, std::function<void(Operation&)>, std::less<>> custom_rules;
};

}  // namespace shaper
