// Loading and saving.

#include "circle_shaper/model.h"

#include <filesystem>

#include "compiler/session.h"
#include "exporters/binary_exporter.h"
#include "exporters/text/text_exporter.h"

namespace shaper {
namespace {

/// TFLite's external buffers lie in files that a runtime looks for beside the model.
void warn_of_missing_weights(const Module& module, const std::filesystem::path& output,
                             const Listener& listener) {
  if (module.format != Format::tflite) return;
  const Field& groups =
      table_type<schema::tflite::Model>().field(schema::tflite::Model::VT_EXTERNAL_BUFFER_GROUPS);
  for (const Record group : module.extras.children(groups)) {
    const std::string_view name = text_of(group.as<schema::ExternalBufferGroup>().name());
    if (std::error_code ignored; !exists(output.parent_path() / name, ignored)) {
      listener.warn(fmt::format("its weights are in the file {}, which is not beside {}",
                                quote(name), quote(output.string())));
    }
  }
}

/// Its tables of values are buffers that only that metadata refers to, by their indices.
constexpr std::string_view compression_in_text =
    "the text form cannot carry over the lookup tables of COMPRESSION_METADATA";

bool is_compressed(const Module& module) {
  return std::ranges::any_of(module.buffers, &Buffer::holds_indices);
}

}  // namespace

Model::Model(std::unique_ptr<Session> session) : session_(std::move(session)) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

Model Model::load(const std::string& path, Settings settings) {
  auto session = std::make_unique<Session>(path, std::move(settings));
  session->guard([&] { session->read(Source::open(path)); });
  return Model(std::move(session));
}

Model Model::from_bytes(std::string contents, Settings settings) {
  auto session = std::make_unique<Session>("", std::move(settings));
  session->guard([&] { session->read(std::make_unique<Source>(std::move(contents))); });
  return Model(std::move(session));
}

void Model::register_rule(const std::string& custom_operator, CustomRule rule) {
  session_->edit_options().custom_rules[custom_operator] =
      [rule = std::move(rule)](Operation& operation) {
        CustomCall call(operation);
        rule(call);
      };
}

void Model::annotate() { session_->annotates = true; }

size_t Model::infer() {
  return session_->guard([&] { return session_->infer().rule().take_visits(); });
}

void Model::print(const std::function<void(std::string_view)>& write, bool with_weights) {
  session_->guard([&] {
    if (is_compressed(session_->module())) session_->listener().warn(compression_in_text);
    const Module& module = session_->finished();
    export_text(module, session_->given().placeholders(), with_weights, write,
                session_->listener());
  });
}

void Model::save(const std::string& path) {
  session_->guard([&] {
    const Module& module = session_->finished();
    const Placeholders placeholders = session_->given().placeholders();
    OutputFile file(path);
    if (path.ends_with(".txt")) {
      if (is_compressed(module)) fail("{}", compression_in_text);
      export_text(
          module, placeholders, true, [&](std::string_view text) { file.write(text); },
          session_->listener());
    } else {
      export_binary(module, format_for(path, module.format), file, session_->listener(),
                    placeholders);
    }
    file.commit();
    if (path != "-") warn_of_missing_weights(module, path, session_->listener());
  });
}

void write_file(const std::string& path, std::string_view contents) {
  try {
    OutputFile file(path);
    file.write(contents);
    file.commit();
  } catch (const Fault& fault) {
    throw Error(fault.what());
  }
}

}  // namespace shaper
