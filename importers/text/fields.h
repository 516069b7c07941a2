#pragma once

#include <functional>
#include <map>
#include <string>

#include "importers/text/tokens.h"
#include "ir/support/storage.h"

namespace shaper::text {

/// Reads `{name=value, ...}` into a table of any type.
class FieldReader {
 public:
  /// Gets a field's name, and returns true if it has read the value itself.
  using Intercept = std::function<bool(const Token&)>;

  FieldReader(Tokens& tokens, Storage& storage) : tokens_(tokens), storage_(storage) {}

  /// Lets options give a subgraph by its name.
  void name_graph(std::string name, size_t index) { graphs_.try_emplace(std::move(name), index); }
  size_t graph_index();

  Record record(const TableType& type, const Intercept& intercept = {});
  /// The value of one field.
  void field(TableWriter& writer, const Field& field);
  /// The same syntax as a FlexBuffer map, which is how custom operators take options.
  Bytes flexbuffer();

 private:
  void fields(TableWriter& writer, const Intercept& intercept);
  Offset table(Builder& builder, const TableType& type);
  int64_t scalar(const Field& field);
  const EnumType::Member& member(const EnumType& type);

  Tokens& tokens_;
  Storage& storage_;
  std::map<std::string, size_t, std::less<>> graphs_;
};

}  // namespace shaper::text
