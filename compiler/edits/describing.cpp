// Writing a Model's metadata.

#include <filesystem>

#include "compiler/transaction.h"
#include "passes/interface/conversions.h"
#include "passes/interface/describe.h"
#include "passes/interface/raw_pixels.h"
#include "passes/metadata/entries.h"
#include "passes/metadata/label_files.h"

namespace shaper {
namespace {

std::vector<std::string> labels_of(const Labels& labels, const Listener& listener) {
  if (labels.path.empty()) return labels.names;
  try {
    if (std::error_code ignored; std::filesystem::is_directory(labels.path, ignored))
      fail("this is a folder");
    return parse_labels(as_text(Source::read(labels.path, listener)->bytes()));
  } catch (const Fault& fault) {
    fail("the labels {}: {}", quote(labels.path), fault.what());
  }
}

void require_first_graph(GraphId entry) {
  if (entry.index() != 0)
    fail<BadRequest>(
        "metadata describes only the first signature\n  hint: --keep_signatures picks one");
}

}  // namespace

std::vector<std::string> Model::Session::take_raw_pixels(const std::vector<ValueId>& inputs) {
  std::vector<std::string> lines;
  if (inputs.empty()) return lines;
  has_unjudged_changes = true;
  apply_patches(module_->format, [&](Editor& editor) {
    for (const ValueId input : inputs) {
      const Tensor pixels = shaper::take_raw_pixels(editor, {*module_, {GraphId(0), input}});
      lines.push_back(describe_encoding(*module_, pixels, Side::inputs));
    }
  });
  return lines;
}

std::vector<std::string> Model::normalize(const Normalizing& how) {
  const Session::Transaction transaction(*session_);
  return session_->ask([&](const Module& module) {
    require_first_graph(session_->entry);
    Normalization normalization{how.mean, how.deviation};
    // One number stands for all channels.
    const size_t channels = std::max(how.mean.size(), how.deviation.size());
    for (std::vector<float>* list : {&normalization.mean, &normalization.deviation}) {
      if (list->size() == 1) list->assign(channels, float{list->front()});
    }
    std::vector<ValueId> misread;
    for (const Tensor input : state_normalization(session_->amend(), normalization)) {
      if (!normalization.is_raw() && misreads_raw_pixels(module, input))
        misread.push_back(input.id());
    }
    return session_->take_raw_pixels(misread);
  });
}

void Model::set_labels(const Labels& labels) {
  const Session::Transaction transaction(*session_);
  session_->ask([&](const Module& /*module*/) {
    require_first_graph(session_->entry);
    attach_labels(session_->amend(), labels.output, labels_of(labels, session_->listener()));
  });
}

void Model::drop_metadata() {
  const Session::Transaction transaction(*session_);
  session_->guard([&] { shaper::drop_metadata(session_->amend(), description_name); });
}

}  // namespace shaper
