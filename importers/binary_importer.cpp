// The two formats lay out alike all the fields that the graph models, so Circle's accessors read
// both. What differs stays in the records' extras.

#include "importers/binary_importer.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/operators/dispatch_op.h"
#include "ir/support/zip.h"
#include "ir/tensor/constants.h"
#include "ir/wire/end_padding.h"
#include "ir/wire/unfolding.h"
#include "ir/wire/verifier.h"

namespace shaper {
namespace {

using schema::circle::Model;
using schema::circle::SubGraph;
using schema::circle::Tensor;

/// Rules read such buffers on each visit: axes, targets and paddings. Among the weights, each read
/// could cost a page fault.
constexpr size_t most_bytes_copied = 128;

template <class Table>
auto tables(const flatbuffers::Vector<flatbuffers::Offset<Table>>* vector) {
  return std::views::iota(0U, vector == nullptr ? 0U : vector->size()) |
         std::views::transform([vector](uint32_t i) -> const Table& { return *vector->Get(i); });
}

template <class Ids>
Ids ids(const flatbuffers::Vector<int32_t>* indices) {
  Ids result;
  for (const int32_t index : items(indices)) result.emplace_back(static_cast<uint32_t>(index));
  return result;
}

/// Circle 0.3 has only the old byte, whose negative values are Circle's own operators.
int32_t code_of(const schema::OperatorCode& entry) {
  const int32_t old = entry.deprecated_builtin_code();  // NOLINT(*-signed-char-*): it is signed.
  if (old < 0) return old;
  return entry.builtin_code() < 0 ? entry.builtin_code() : std::max(old, entry.builtin_code());
}

StoredShape stored_shape(const Tensor& tensor) {
  StoredShape shape{.sizes = items(tensor.shape()), .signature = items(tensor.shape_signature())};
  if (shape.sizes.empty() && !shape.signature.empty()) shape.sizes = shape.signature;
  // Tools that resize a tensor may leave its signature behind; runtimes go by the shape.
  if (shape.signature.size() != shape.sizes.size()) shape.signature = {};
  shape.ranked = tensor.has_rank() || !shape.sizes.empty();
  return shape;
}

class Importer {
 public:
  Importer(Module& module, const Listener& listener)
      : module_(module), listener_(listener), file_(module.source->bytes()) {}

  void run() {
    listener_.begin("reading");
    const auto [root, extent] = verify(*module_.source, module_.format);
    extent_ = extent;
    module_.extras = root;
    const auto& model = root.as<Model>();
    for (const auto& entry : tables(model.operator_codes())) {
      codes_.push_back({.number = code_of(entry),
                        .about = find_operator(code_of(entry)),
                        .version = entry.version(),
                        .custom_name = text_of(entry.custom_code())});
    }
    read_buffers(model);
    module_.graphs.resize(tables(model.subgraphs()).size());
    for (const GraphId id : module_.graph_ids()) {
      try {
        read_graph(*model.subgraphs()->Get(id.index()), module_[id]);
      } catch (const Fault& fault) {
        fail("{}{}", locate(module_, id), fault.what());
      }
    }
    settle_empty_shapes();
    for (const auto& entry : tables(model.metadata())) {
      module_.metadata.push_back(
          {.name = text_of(entry.name()), .buffer = BufferId(entry.buffer())});
    }
    module_.unnamed_metadata = ids<std::vector<BufferId>>(model.metadata_buffer());
    for (const auto& entry : tables(model.signature_defs())) read_signature(entry);
    read_trailer();
  }

 private:
  struct Code {
    int32_t number = 0;
    /// Null for an unknown one, which is refused if it is used.
    const OperatorInfo* about = nullptr;
    int32_t version = 1;
    std::string_view custom_name;
  };

  /// Passes read stored shapes all the time, which would bring every page of the tables back.
  StoredShape copied(StoredShape shape) {
    shape.sizes = copied(shape.sizes, last_shape_.sizes);
    shape.signature = copied(shape.signature, last_shape_.signature);
    return last_shape_ = shape;
  }

  std::span<const int32_t> copied(std::span<const int32_t> list, std::span<const int32_t> last) {
    if (list.empty()) return list;
    if (std::ranges::equal(list, last)) return last;
    auto found = copied_lists_.find(as_text(bytes_of(list)));
    if (found == copied_lists_.end())
      found = copied_lists_.insert(as_text(bytes_of(module_.storage.keep(list)))).first;
    return {reinterpret_cast<const int32_t*>(found->data()), list.size()};
  }

  void count_table() {
    if (++tables_read_ % Source::tables_between_unloads == 0) module_.source->unload();
  }

  /// Data stored behind the flatbuffer. An offset of 0 or 1 means that there is none.
  Bytes out_of_line(uint64_t offset, uint64_t size, std::string_view what) {
    if (offset <= 1) return {};
    if (offset > file_.size() || size > file_.size() - offset) {
      fail("{} lies outside the file, which is truncated or damaged: {} bytes at {}, of {}", what,
           size, offset, file_.size());
    }
    // Export writes each of them out on its own.
    out_of_line_size_ += size;
    if (out_of_line_size_ / max_sharing > file_.size()) {
      fail("{} overlaps so many others that the file unfolds beyond the limit", what);
    }
    extent_ = std::max<size_t>(extent_, offset + size);
    return file_.subspan(offset, size);
  }

  void read_buffers(const Model& model) {
    module_.buffers.clear();
    for (const auto& entry : tables(model.buffers())) {
      Buffer buffer{.data = items(entry.data())};
      module_.source->will_read(buffer.data.first(0));
      if (buffer.data.empty() && entry.offset() > 1) {
        const std::string what = fmt::format("buffer {}", module_.buffers.size());
        buffer = {.data = out_of_line(entry.offset(), entry.size(), what), .out_of_line = true};
      }
      if (!buffer.data.empty() && buffer.data.size() <= most_bytes_copied) {
        module_.source->will_read(buffer.data);
        buffer.data = module_.storage.keep(buffer.data);
      }
      module_.buffers.push_back(buffer);
    }
    if (module_.buffers.empty()) module_.buffers.emplace_back();
  }

  void read_graph(const SubGraph& source, Graph& graph) {
    const FormatTables types = tables_of(module_.format);
    graph.name = text_of(source.name());
    graph.extras = {types.subgraph, &source};
    if (graph.extras.scalar("deprecated_data_format") != 0) {
      fail("the data format CHANNELS_FIRST is not supported; export the model as CHANNELS_LAST");
    }
    const size_t node_count = tables(source.operators()).size();
    graph.reserve(tables(source.tensors()).size(), node_count);
    for (const Tensor& tensor : tables(source.tensors())) {
      count_table();
      uses_has_rank_ |= tensor.has_rank();
      graph.add_value({.name = text_of(tensor.name()),
                       .stored = copied(stored_shape(tensor)),
                       .extras = {types.tensor, &tensor},
                       .buffer = BufferId(tensor.buffer()),
                       .stored_type = from_wire(tensor.type())});
    }
    std::string_view where = "inputs";
    try {
      graph.set_inputs(ids<std::vector<ValueId>>(source.inputs()));
      where = "outputs";
      graph.set_outputs(ids<std::vector<ValueId>>(source.outputs()));
    } catch (const Fault& fault) {
      fail("{}: {}", where, fault.what());
    }
    for (const auto& entry : tables(source.operators())) {
      const size_t index = graph.nodes().size();
      listener_.advance("reading", index, node_count);
      count_table();
      where = "operator";
      try {
        Node node = read_node(entry);
        where = info(node.code).name;
        graph.append(std::move(node));
      } catch (const Fault& fault) {
        fail("{} #{}: {}", where, index, fault.what());
      }
    }
  }

  Node read_node(const schema::Operator& source) {
    if (source.opcode_index() >= codes_.size()) {
      fail("operator code {} does not exist; the model has {}", source.opcode_index(),
           counted(codes_.size(), "operator code"));
    }
    const auto& [number, about, version, custom_name] = codes_[source.opcode_index()];
    if (about == nullptr) fail("builtin code {} is not one that this build knows", number);

    Node node{.code = about->code,
              .version = version,
              .custom_name = custom_name,
              .custom_options = items(source.custom_options()),
              .extras = {table_type<schema::Operator>(), &source},
              .operands = ids<ValueIds>(source.inputs()),
              .results = ids<ValueIds>(source.outputs())};
    if (source.intermediates() != nullptr)
      node.intermediates = ids<std::vector<ValueId>>(source.intermediates());
    if (node.custom_options.empty() && source.large_custom_options_offset() > 1) {
      node.custom_options =
          out_of_line(source.large_custom_options_offset(), source.large_custom_options_size(),
                      "its custom option block");
    }
    const auto place = node.custom_options.empty() ? std::nullopt : find_bytecode(node);
    if (place && bytecodes_.insert(*place).second)
      out_of_line(place->offset, place->size, "its bytecode");
    const Record first = node.extras.child(schema::Operator::VT_BUILTIN_OPTIONS);
    const Record second = node.extras.child(schema::Operator::VT_BUILTIN_OPTIONS_2);
    node.options =
        upgraded(node.code, !first || (second && second.type() == about->options) ? second : first);
    return node;
  }

  /// The options of an old Circle revision, as the current one has them.
  Record upgraded(OpCode code, Record options) {
    using namespace schema;
    if (!options) return options;
    // Revision 0.6 inserted a tag before these two.
    if ((code == OpCode::UNSORTED_SEGMENT_SUM &&
         options.type() == &table_type<UnsortedSegmentMinOptions>()) ||
        (code == OpCode::ATAN2 && options.type() == &table_type<UnsortedSegmentSumOptions>())) {
      return {*info(code).options, options.address()};
    }
    if (options.type() == &table_type<RandomOptions>() && has_narrow_seeds(options)) {
      const Record narrow(table_type<NarrowRandomOptions>(), options.address());
      return module_.storage.edited(*options.type(), narrow, [](TableWriter&) {});
    }
    return options;
  }

  /// Without `has_rank`, an empty shape is a scalar's where there is data, and where no operator
  /// can tell and the file's producer had no `has_rank` to set.
  void settle_empty_shapes() {
    for (Graph& graph : module_.graphs) {
      for (Value& value : graph.values()) {
        if (value.producer || value.buffer.index() >= module_.buffers.size()) continue;
        if (is_constant(module_, value)) {
          value.stored.ranked = true;
          value.stored.signature = {};
        }
        value.stored.ranked |= value.stored.is_ambiguous() && !uses_has_rank_;
      }
    }
  }

  void read_signature(const schema::SignatureDef& source) {
    const auto ports = [](const auto* maps) {
      std::vector<Signature::Port> result;
      for (const schema::TensorMap& map : tables(maps)) {
        result.push_back({.name = text_of(map.name()), .value = ValueId(map.tensor_index())});
      }
      return result;
    };
    module_.signatures.push_back({.key = text_of(source.signature_key()),
                                  .graph = GraphId(source.subgraph_index()),
                                  .inputs = ports(source.inputs()),
                                  .outputs = ports(source.outputs()),
                                  .extras = {table_type<schema::SignatureDef>(), &source}});
  }

  /// Zeros behind the model are padding; anything else is kept, with any zeros that export
  /// does not put back before it.
  void read_trailer() {
    const Bytes rest = file_.subspan(extent_);
    size_t first = 0;
    const auto skip_zeros = [&](Bytes piece) {
      const auto other = std::ranges::find_if(piece, std::identity{});
      first += static_cast<size_t>(other - piece.begin());
      return other == piece.end();
    };
    if (module_.source->read_in_pieces(rest, skip_zeros)) return;
    const auto zip = read_appended_zip(rest);
    const size_t start =
        extent_ + (zip && zip->start == first ? first : std::min(first, end_padding));
    module_.trailer = {.bytes = file_.subspan(start), .file_offset = start};
  }

  Module& module_;
  const Listener& listener_;
  Bytes file_;
  std::vector<Code> codes_;
  std::set<BytecodePlace> bytecodes_;  ///< Many operators may share one.
  size_t extent_ = 0;
  size_t tables_read_ = 0;
  std::unordered_set<std::string_view> copied_lists_;
  StoredShape last_shape_;
  uint64_t out_of_line_size_ = 0;
  bool uses_has_rank_ = false;
};

}  // namespace

std::optional<Format> binary_format(Bytes file) {
  for (const Format format : {Format::circle, Format::tflite}) {
    if (file.size() >= 8 && flatbuffers::BufferHasIdentifier(file.data(), identifier_of(format))) {
      return format;
    }
  }
  return std::nullopt;
}

void import_binary(Module& module, const Listener& listener) { Importer(module, listener).run(); }

}  // namespace shaper
