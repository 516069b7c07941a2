// The new tables go in front of the old flatbuffer and point into it, so the tables that do not
// change need no schema here.

#include "passes/metadata/port_descriptions.h"

#include <map>
#include <set>

#include "ir/wire/foreign_flatbuffer.h"
#include "passes/metadata/entries.h"

namespace shaper {
namespace {

constexpr std::string_view descriptions_name = "TFLITE_METADATA";

// The fields of the metadata's tables, all of which are offsets.
namespace model_field {
enum : uint8_t { subgraphs = 3, count = 8 };
}
namespace graph_field {
/// Each is for the inputs, and the next one for the outputs.
enum : uint8_t { tensors = 2, process_units = 5, groups = 7, count = 10 };
}  // namespace graph_field
namespace tensor_field {
enum : uint8_t { name = 0, dimension_names = 2, content = 3, stats = 5, count = 7 };
}
namespace group_field {
enum : uint8_t { members = 1 };
}

class DescriptionEditor {
 public:
  explicit DescriptionEditor(Bytes old) : file_(old) {
    constexpr size_t widest_alignment = 16;
    builder_.ForceVectorAlignment(old.size(), 1, widest_alignment);
    old_start_ = builder_.CreateVector(old.data(), old.size()).o - sizeof(Offset);
  }

  /// Nothing if the metadata cannot follow.
  std::optional<Bytes> run(Side side, size_t old_count, std::span<const PortHistory> ports) {
    const size_t model = file_.root();
    const std::vector<size_t> graphs = file_.tables(model, slot_of(model_field::subgraphs));
    if (graphs.size() > 1) return std::nullopt;
    std::vector<Offset> edited;
    for (const size_t graph : graphs) edited.push_back(edit_graph(graph, side, old_count, ports));
    const Offset root = copy(model, model_field::count, {{model_field::subgraphs, list(edited)}});
    if (file_.is_damaged() || !is_understood_) return std::nullopt;
    builder_.Finish(Table(root), "M001");
    return Bytes(builder_.GetBufferPointer(), builder_.GetSize());
  }

 private:
  using Table = flatbuffers::Offset<flatbuffers::Table>;
  /// An offset of 0 leaves the field out.
  using Fields = std::map<size_t, Offset>;

  [[nodiscard]] Offset old_object(size_t position) const {
    return position == 0 || file_.is_damaged() ? 0 : static_cast<Offset>(old_start_ - position);
  }

  Offset list(const std::vector<Offset>& tables) {
    if (file_.is_damaged()) return 0;
    return builder_.CreateVector(std::vector<Table>(tables.begin(), tables.end())).o;
  }

  Offset table(const Fields& fields) {
    const Offset start = builder_.StartTable();
    for (const auto& [field, object] : fields) builder_.AddOffset(slot_of(field), Table(object));
    return builder_.EndTable(start);
  }

  Offset copy(size_t original, size_t known_fields, Fields fields) {
    is_understood_ &= file_.field_count(original) <= known_fields;
    for (size_t field = 0; field < known_fields; ++field)
      fields.try_emplace(field, old_object(file_.object(original, slot_of(field))));
    return table(fields);
  }

  Offset edit_tensor(size_t tensor, PortHistory::Change change) {
    using enum PortHistory::Change;
    if (change == none) return old_object(tensor);
    const Fields untrue =
        change == type ? Fields{{tensor_field::stats, 0}}
                       : Fields{{tensor_field::dimension_names, 0}, {tensor_field::content, 0}};
    return copy(tensor, tensor_field::count, untrue);
  }

  /// A group names its members, and stays if all of them do.
  Offset whole_groups(size_t graph, size_t field, const std::set<std::string_view>& names) {
    std::vector<Offset> groups;
    for (const size_t group : file_.tables(graph, slot_of(field))) {
      const auto stays = [&](size_t member) { return names.contains(file_.text(member)); };
      if (std::ranges::all_of(file_.tables(group, slot_of(group_field::members)), stays))
        groups.push_back(old_object(group));
    }
    return groups.empty() ? 0 : list(groups);
  }

  Offset edit_graph(size_t graph, Side side, size_t old_count, std::span<const PortHistory> ports) {
    const size_t shift = side == Side::outputs ? 1 : 0;
    const std::vector<size_t> old = file_.tables(graph, slot_of(graph_field::tensors + shift));
    is_understood_ &= old.empty() || old.size() == old_count;
    if (old.empty() || !is_understood_) return old_object(graph);

    std::vector<Offset> tensors;
    std::set<size_t> kept;
    std::set<std::string_view> names;
    for (const auto& [position, change, name] : ports) {
      if (!position) {
        const Offset text = builder_.CreateString(std::string(name)).o;
        tensors.push_back(table({{tensor_field::name, text}}));
        continue;
      }
      tensors.push_back(edit_tensor(old[*position], change));
      kept.insert(*position);
      names.insert(file_.text(file_.object(old[*position], slot_of(tensor_field::name))));
    }
    Fields fields{
        {graph_field::tensors + shift, list(tensors)},
        {graph_field::groups + shift, whole_groups(graph, graph_field::groups + shift, names)}};
    // These work on all ports together, as a tokenizer does.
    if (kept.size() < old_count) fields[graph_field::process_units + shift] = 0;
    return copy(graph, graph_field::count, fields);
  }

  ForeignFlatbuffer file_;
  flatbuffers::FlatBufferBuilder builder_;
  size_t old_start_ = 0;
  bool is_understood_ = true;
};

bool are_unchanged(size_t old_count, std::span<const PortHistory> ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].old_position != i || ports[i].change != PortHistory::Change::none) return false;
  }
  return ports.size() == old_count;
}

}  // namespace

void follow_port_descriptions(Module& module, Side side, size_t old_count,
                              std::span<const PortHistory> ports, const Listener& listener) {
  const Metadata* entry = module.find_metadata(descriptions_name);
  if (entry == nullptr || are_unchanged(old_count, ports)) return;
  DescriptionEditor editor(module.data(entry->buffer));
  if (const auto edited = editor.run(side, old_count, ports))
    return set_metadata(module, descriptions_name, module.storage.keep(*edited));
  drop_metadata(module, descriptions_name);
  listener.warn(
      fmt::format("dropped the metadata {}: it is damaged, or cannot follow the new inputs and "
                  "outputs",
                  quote(descriptions_name)));
}

}  // namespace shaper
