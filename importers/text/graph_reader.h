#pragma once

#include <map>
#include <set>
#include <string_view>

#include "importers/text/fields.h"
#include "importers/text/literals.h"

namespace shaper::text {

using Labels = std::map<std::string_view, ValueId>;

/// Reads one graph, from after the word `graph` to its closing brace.
class GraphReader {
 public:
  GraphReader(Tokens& tokens, FieldReader& fields, LiteralReader& literals, Module& module,
              GraphId id)
      : tokens_(tokens),
        fields_(fields),
        literals_(literals),
        module_(module),
        id_(id),
        graph_(module[id]) {}

  Labels read();

 private:
  void pin_numbered_labels();
  ValueId next_value();
  ValueId mention(const Token& label);
  ValueId definition(bool is_input);
  void shape(ValueId id, bool is_input);
  void attributes(ValueId id);
  ValueId operand();
  void statement();
  void node(ValueIds results);
  bool node_extras(Node& node);

  Tokens& tokens_;
  FieldReader& fields_;
  LiteralReader& literals_;
  Module& module_;
  GraphId id_;
  Graph& graph_;

  Labels labels_;
  std::set<ValueId> pinned_;
  size_t next_index_ = 0;
  std::set<ValueId> defined_;
  std::map<ValueId, const Token*> first_mentions_;
};

/// Refuses an attribute that the text form spells another way.
void refuse_modelled(Tokens& tokens, const Token& name,
                     std::initializer_list<std::string_view> modelled);

}  // namespace shaper::text
