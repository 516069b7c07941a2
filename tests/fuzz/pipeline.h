#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "circle_shaper/model.h"

namespace shaper::test {

/// Resizes one axis of the first input, and runs -O2 on the result.
inline void resize_and_optimize(const std::string& contents) {
  try {
    Model model = Model::from_bytes(contents);
    std::vector<TensorInfo> inputs = model.inputs();
    if (inputs.empty()) return;
    TensorInfo& input = inputs.front();
    if (!input.shape || input.shape->empty()) return;
    (*input.shape)[contents.size() / 4 % input.shape->size()] = {.number = 6, .formula = "6"};
    model.compile({.resize = {input.name + ":" + input.shape_text()}});
    model.rewrite({.o2 = true});
    model.save("/dev/null");
  } catch (const Error&) {  // NOLINT(*-empty-catch): refusing is the right answer to most inputs.
  }
}

inline void lower_and_plan(const std::string& contents) {
  try {
    Model model = Model::from_bytes(contents);
    model.compile({.target = "micro", .memory_budget = contents.size() % 2 == 0 ? 64 : 4096});
    model.save("/dev/null");
  } catch (const Error&) {  // NOLINT(*-empty-catch): refusing is the right answer to most inputs.
  }
}

/// In one of the modes, with ranges and statistics that are made up.
inline void calibrate_and_quantize(const std::string& contents) {
  constexpr std::array modes{"int8", "int4", "float16", "static-int8", "static-int16"};
  try {
    Model model = Model::from_bytes(contents);
    std::vector<Observation> observations;
    for (const auto& [subgraph, tensor, channels] : model.calibration_points()) {
      const std::vector<float> ones(contents.size() % 2 * channels, 1);
      observations.push_back({subgraph, tensor, -1, static_cast<float>(tensor), ones, ones});
    }
    model.record(observations);
    model.quantize({.mode = modes[contents.size() / 4 % modes.size()]});
    model.save("/dev/null");
  } catch (const Error&) {  // NOLINT(*-empty-catch): refusing is the right answer to most inputs.
  }
}

/// With one of the shipped parts, or with itself.
inline void join_and_describe(const std::string& contents) {
  try {
    Model model = Model::from_bytes(contents);
    Part itself("itself");
    itself.contents = contents;
    switch (contents.size() / 4 % 6) {
      case 0: model.prepend("camera"); break;
      case 1: model.append("top_k:k=2"); break;
      case 2: model.append(itself); break;
      case 3: model.add_signature({"again", itself}); break;
      case 4: model.set_options({"CONV_2D:stride_h=1"}); break;
      default: model.compile({.target = "mediapipe", .normalize = "1,2,3/4,5,6"});
    }
    model.attached_files();
    model.save("/dev/null");
  } catch (const Error&) {  // NOLINT(*-empty-catch): refusing is the right answer to most inputs.
  }
}

/// Takes a model through all that the command does. Anything but an Error is a finding, and a
/// CompilerBug is no Error.
inline void run_pipeline(const std::string& contents) {
  resize_and_optimize(contents);
  lower_and_plan(contents);
  calibrate_and_quantize(contents);
  join_and_describe(contents);
  try {
    Model model = Model::from_bytes(contents);
    // Only after a resize does `save` read a bundle's metadata.
    if (!model.bundled_models().empty()) model.compile({.resize = {"kv_cache:[1,6,2]"}});
    for (const ReportKind kind :
         {ReportKind::json, ReportKind::dot, ReportKind::summary, ReportKind::html})
      model.report(kind);
    model.print([](std::string_view) {});
    model.save("/dev/null");
    for (const TensorInfo& output : model.outputs())
      model.explain("#" + std::to_string(output.index));
    Rewrites rewrites{.o1 = true, .o2 = contents.size() % 5 < 3};
    if (contents.size() % 2 == 0) {
      for (const RewriteInfo& rewrite : available_rewrites())
        rewrites.names.emplace_back(rewrite.name);
    }
    model.rewrite(rewrites);
    model.save("/dev/null");
    model.rebatch(contents.size() % 3 == 0 ? "n" : "3");
    model.save("/dev/null");
  } catch (const Error&) {  // NOLINT(*-empty-catch): refusing is the right answer to most inputs.
  }
}

}  // namespace shaper::test
