#pragma once

// Saving a model as C++ source for TFLite Micro.

#include <functional>
#include <optional>
#include <string>

#include "circle_shaper/model.h"
#include "ir/findings/memory_plan.h"
#include "ir/module.h"
#include "ir/support/sink.h"
#include "passes/target/target.h"

namespace shaper {

/// Whether TFLite Micro runs the model, alone or under an accelerator.
bool is_for_micro(const std::optional<Target>& target);

/// Whether a path is named like a source file or a header of C or C++.
bool names_c_array(std::string_view path);

/// An output that is named so.
class CArrayFiles {
 public:
  /// Throws BadRequest unless the model of the file `input` can be written there, and no file of
  /// the user's is lost by that.
  CArrayFiles(std::string path, const std::string& input, const Module& module,
              const std::optional<Target>& target, std::optional<FileFormat> format);

  /// Writes a header, or a source file and its header: both or neither.
  void write(const Module& module, const ArenaSizes& arena,
             const std::function<void(Sink&)>& write_model) const;

 private:
  void check_format(const std::optional<Target>& target, std::optional<FileFormat> format) const;
  void check_overwrites(const std::string& input) const;

  std::string path_;
  std::optional<std::string> header_;  ///< Of a source file.
};

}  // namespace shaper
