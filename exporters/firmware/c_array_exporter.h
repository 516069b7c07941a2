#pragma once

#include <functional>
#include <set>
#include <string>

#include "ir/findings/memory_plan.h"
#include "ir/module.h"
#include "ir/support/sink.h"

namespace shaper {

/// The first line of each file, by which a later run knows that it may replace a header.
inline constexpr std::string_view c_array_banner =
    "// A model for TFLite Micro, written by circle-shaper.\n";

/// Writes C++ for TFLite Micro: the model as an aligned array, a function that registers its
/// operators, and the constants of c_constants.h. The module must have its facts.
class CArrayExporter {
 public:
  /// The names come from `path`, and the array's bytes from `write_model`.
  CArrayExporter(const Module& module, const std::string& path, ArenaSizes arena,
                 std::function<void(Sink&)> write_model);

  /// A header that needs no source file.
  void write_whole_header(Sink& file) const;
  /// These two belong together.
  void write_header(Sink& file) const;
  void write_source(Sink& file) const;

 private:
  [[nodiscard]] std::string resolver_type() const;
  [[nodiscard]] std::string declarations() const;
  void write_definitions(Sink& file, bool is_inline) const;

  const Module& module_;
  std::string name_;
  std::set<std::string> methods_;
  ArenaSizes arena_;
  std::function<void(Sink&)> write_model_;
};

}  // namespace shaper
