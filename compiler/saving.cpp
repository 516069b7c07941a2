// Writing a model, to a file or to memory.

#include <filesystem>

#include "circle_shaper/model.h"
#include "compiler/bundles/bundle.h"
#include "compiler/firmware.h"
#include "compiler/transaction.h"
#include "exporters/binary_exporter.h"
#include "exporters/firmware/stripped_exporter.h"
#include "exporters/text/text_exporter.h"
#include "ir/operators/dispatch_op.h"
#include "ir/support/output_file.h"
#include "passes/interface/signatures.h"
#include "passes/interface/strip.h"
#include "passes/memory/arena.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/kept_budget.h"
#include "passes/target/versions.h"

namespace shaper {
namespace {

/// TFLite's external buffers lie in files that a runtime looks for beside the model.
std::vector<std::string_view> weight_files(const Module& module) {
  std::vector<std::string_view> names;
  if (module.format != Format::tflite) return names;
  const Field& groups =
      table_type<schema::tflite::Model>().field(schema::tflite::Model::VT_EXTERNAL_BUFFER_GROUPS);
  for (const Record group : module.extras.children(groups))
    names.push_back(text_of(group.as<schema::ExternalBufferGroup>().name()));
  return names;
}

void warn_of_missing_weights(const Module& module, const std::filesystem::path& output,
                             const Listener& listener) {
  for (const std::string_view name : weight_files(module)) {
    if (std::error_code ignored; !exists(output.parent_path() / name, ignored)) {
      listener.warn(fmt::format("its weights are in the file {}, which is not beside {}",
                                quote(name), quote(output.string())));
    }
  }
}

/// Why the text form would lose something of the module, if it would.
std::optional<std::string_view> loss_in_text(const Module& module) {
  // Its tables of values are buffers that only that metadata refers to, by their indices.
  if (std::ranges::any_of(module.buffers, &Buffer::holds_indices))
    return "the text form cannot carry over the lookup tables of COMPRESSION_METADATA";
  for (const Graph& graph : module.graphs) {
    for (const Node& node : graph.nodes()) {
      if (find_bytecode(node)) return "the text form cannot carry over the bytecode of DISPATCH_OP";
    }
  }
  return std::nullopt;
}

/// Circle's runtimes ignore versions, so TICO writes 1 for all. LiteRT picks its kernels by them.
VersionFloor version_floor(const Module& module, Format format) {
  if (module.format != Format::circle || format != Format::tflite) return {};
  return [&module](NodeRef node) { return least_version({module, node}); };
}

}  // namespace

void Model::print(const std::function<void(std::string_view)>& write, bool with_weights) {
  const Session::Transaction transaction(*session_);
  session_->guard([&] {
    const Module& module = session_->finished();
    if (const auto loss = loss_in_text(module)) {
      session_->listener().warn(*loss);
      // No model starts like this, so it cannot be read back as a wrong one.
      write(fmt::format("incomplete: {}\n", *loss));
    }
    export_text(module, session_->given().placeholders(), with_weights, write,
                session_->listener());
  });
}

void Model::Session::write_binary(Format format, Sink& sink) const {
  if (format == Format::circle && module_->format == Format::tflite)
    warn_unless_sorted(*module_, listener_);
  if (format == Format::circle && is_stripped) name_unnamed_tensors(*module_);
  if (format == Format::tflite && is_stripped && is_for_micro(target)) {
    std::vector kept{micro_plan_name, kept_budget_name, strips_mark_name};
    if (annotates) kept.push_back(annotation_name);
    return export_stripped(*module_, kept, sink, listener_, version_floor(*module_, format));
  }
  export_binary(*module_, format, sink, listener_, given_->placeholders(),
                version_floor(*module_, format));
}

void Model::Session::write(std::optional<FileFormat> format, Sink& sink) const {
  if (format != FileFormat::text) return write_binary(target_for(format).format(), sink);
  if (const auto loss = loss_in_text(*module_)) fail("{}", *loss);
  export_text(
      *module_, given_->placeholders(), true,
      [&](std::string_view text) { sink.write(bytes_of(text)); }, listener_);
}

void Model::Session::check_output_path(const std::string& path) const {
  if (const auto kind = bundle_format_for(path)) {
    fail<BadRequest>(
        "{} would hold a plain model, but {} is the extension of a bundle\n"
        "  hint: name it .tflite or .circle",
        quote(path), extension_of(*kind));
  }
  if (!member_.empty() && holds_bundle(path)) {
    fail<BadRequest>("one model would overwrite the whole bundle {}\n  hint: give it another name",
                     quote(path));
  }
  for (const std::string_view name : weight_files(*module_)) {
    const std::filesystem::path weights = std::filesystem::path(path_).parent_path() / name;
    if (std::error_code ignored; equivalent(weights, path, ignored))
      fail<BadRequest>("the model would overwrite {}, which holds its weights", quote(path));
  }
}

void Model::Session::save(const std::string& path, std::optional<FileFormat> asked) {
  const Transaction transaction(*this);
  guard([&] {
    check_output_path(path);
    const std::optional<FileFormat> format = format_for(path, asked);
    std::optional<CArrayFiles> c_array;
    if (format != FileFormat::text && names_c_array(path))
      c_array.emplace(path, path_, *module_, target, format);
    with_finished(format, [&] {
      if (c_array) {
        return c_array->write(*module_, memory::arena_sizes(*module_),
                              [&](Sink& array) { write_binary(Format::tflite, array); });
      }
      OutputFile file(path);
      write(format, file);
      module_->source->check_unchanged();
      file.commit();
    });
    if (path != "-") warn_of_missing_weights(*module_, path, listener_);
  });
}

void Model::save(const std::string& path) {
  bundle_ ? transact([&] { bundle_->save(path); }) : session_->save(path, std::nullopt);
}

void Model::save(const std::string& path, FileFormat format) {
  (bundle_ ? bundle_->only_model(path) : *this).session_->save(path, format);
}

std::string Model::to_bytes(FileFormat format) {
  const Session::Transaction transaction(*session_);
  return session_->guard([&] {
    StringSink sink;
    session_->with_finished(format, [&] { session_->write(format, sink); });
    return std::move(sink.contents);
  });
}

std::string Model::to_bytes() {
  if (!bundle_) return to_bytes(format());
  StringSink sink;
  transact([&] { bundle_->write(bundle_->new_sections(), sink); });
  return std::move(sink.contents);
}

}  // namespace shaper
