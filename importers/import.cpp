#include "importers/import.h"

#include "importers/annotation.h"
#include "importers/binary_importer.h"
#include "importers/foreign_files.h"
#include "importers/text/text_importer.h"
#include "ir/tensor/compression.h"
#include "ir/validate.h"

namespace shaper {

std::unique_ptr<Module> import_model(std::unique_ptr<Source> source, const Listener& listener) {
  auto module = std::make_unique<Module>();
  module->source = std::move(source);
  const Bytes bytes = module->source->bytes();
  if (const auto format = binary_format(bytes)) {
    module->format = *format;
    import_binary(*module, listener);
  } else if (is_text_model(as_text(bytes))) {
    import_text(*module, listener);
  } else {
    fail("this is not a Circle, TFLite or text model: {}", describe_foreign_file(as_text(bytes)));
  }
  validate(*module);
  read_annotation(*module, listener);
  mark_compressed_buffers(*module);
  return module;
}

}  // namespace shaper
