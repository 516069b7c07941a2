#pragma once

#include "ir/module.h"

namespace shaper {

/// Puts a module's graphs back as they were, unless it is committed. It is for a pass that may
/// have to give up after its first edit.
class Transaction {
 public:
  explicit Transaction(Module& module)
      : module_(module),
        graphs_(module.graphs),
        signatures_(module.signatures),
        buffers_(module.buffers),
        metadata_(module.metadata),
        unnamed_metadata_(module.unnamed_metadata) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  ~Transaction() {
    if (is_committed_) return;
    module_.graphs = std::move(graphs_);
    module_.signatures = std::move(signatures_);
    module_.buffers = std::move(buffers_);
    module_.metadata = std::move(metadata_);
    module_.unnamed_metadata = std::move(unnamed_metadata_);
    module_.cached_directory.reset();
  }

  void commit() { is_committed_ = true; }

 private:
  Module& module_;
  std::vector<Graph> graphs_;
  std::vector<Signature> signatures_;
  std::vector<Buffer> buffers_;
  std::vector<Metadata> metadata_;
  std::vector<BufferId> unnamed_metadata_;
  bool is_committed_ = false;
};

}  // namespace shaper
