#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace shaper {

class Operation;

struct InferenceOptions {
  /// Refuse a model whose parts disagree, instead of warning.
  bool strict = false;
  /// Keep stored sizes where the rules find none.
  bool trust_declared = false;
  /// Conditions on the input symbols, as `parse_conditions` reads them.
  std::vector<std::string> assumptions;
  /// Rules for custom operators, by name. They go before the built-in ones.
  std::map<std::string, std::function<void(Operation&)>, std::less<>> custom_rules;
};

}  // namespace shaper
