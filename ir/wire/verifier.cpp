#include "ir/wire/verifier.h"

#include <algorithm>

#include "ir/support/diagnostics.h"
#include "ir/tensor/tensor_type.h"
#include "ir/wire/unfolding.h"

namespace shaper {
namespace {

using flatbuffers::soffset_t;
using flatbuffers::uoffset_t;

/// Shorter vectors are shapes and operands, which lie among the tables that are needed anyway.
constexpr size_t least_weights = 256;

/// Unwinds to `verify`, gathering the path to the damage on the way.
struct Damage : std::exception {
  explicit Damage(std::string text) : problem(std::move(text)) {}

  template <class Part>
  [[gnu::noinline]] void lies_in(fmt::format_string<Part&> form, Part part) {
    path.insert(0, fmt::format(form, part));
  }

  std::string problem;
  std::string path;
};

/// It checks bounds itself, as it must find the extent anyway. FlatBuffers' checks on top of that
/// take twice as long.
class Verifier {
 public:
  Verifier(const Source& source, Bytes file, Format format)
      : source_(source),
        file_(file.first(std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1))),
        format_(format),
        budget_(std::max(max_sharing * file.size(), free_unfolded_size)) {}

  VerifiedModel run(const TableType& type) {
    expect(reinterpret_cast<uintptr_t>(file_.data()) % sizeof(uoffset_t) == 0);
    cover(0, sizeof(uoffset_t), sizeof(uoffset_t));
    const size_t root = follow(0);
    table(type, root);
    return {.root = {type, &file_[root]}, .extent = extent_};
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse(const char* problem) { throw Damage(problem); }

  static void expect(bool holds) {
    if (!holds) refuse("lies outside the file, or is misaligned: the file is truncated or damaged");
  }

  template <class Number>
  [[nodiscard]] Number read(size_t at) const {
    return load<Number>(file_.data() + at);
  }

  /// Checks that these bytes lie in the file, which all do that end within the extent.
  void cover(uint64_t at, uint64_t size, uint64_t alignment) {
    expect((at & (alignment - 1)) == 0);
    if (at + size <= extent_) return;
    expect(at + size <= file_.size());
    extent_ = at + size;
  }

  void spend(uint64_t cost) {
    if (cost > budget_) refuse("is shared so often that the file unfolds beyond the limit");
    budget_ -= cost;
  }

  /// Where the offset leads that lies here, and is covered.
  [[nodiscard]] size_t follow(size_t at) const {
    const size_t distance = read<uoffset_t>(at);
    expect(distance != 0 && distance < file_.size() - at);
    return at + distance;
  }

  Bytes vtable_of(size_t table) {
    cover(table, sizeof(soffset_t), sizeof(soffset_t));
    const int64_t distance = read<soffset_t>(table);
    expect(distance <= static_cast<int64_t>(table));
    const size_t vtable = table - static_cast<size_t>(distance);
    cover(vtable, sizeof(Slot), sizeof(Slot));
    const size_t size = read<Slot>(vtable);
    expect(size >= 2 * sizeof(Slot) && size % sizeof(Slot) == 0);
    cover(vtable, size, 1);
    spend(size + unfolded_table_size);
    return file_.subspan(vtable, size);
  }

  [[gnu::flatten, gnu::noinline]] void table(const TableType& declared, size_t at) {
    const Bytes vtable = vtable_of(at);
    const Record record(declared, &file_[at]);
    const TableType& type = &declared == &random_options_ && has_narrow_seeds(record)
                                ? table_type<schema::NarrowRandomOptions>()
                                : declared;
    const size_t count = TableType::index_of(static_cast<Slot>(vtable.size()));
    const std::span<const Field> known =
        std::span(type.fields).first(std::min(count, type.fields.size()));
    const auto place_of = [&](size_t slot) { return load<Slot>(&vtable[slot]); };
    for (const Field& each : known) {
      const size_t place = place_of(each.slot);
      if (place == 0) continue;
      try {
        field(record, each, at + place);
      } catch (Damage& damage) {
        damage.lies_in(".{}", each.name);
        throw;
      }
    }
    for (size_t index = known.size(); index < count; ++index) {
      if (place_of((index + 2) * sizeof(Slot)) != 0) refuse_unknown_field(type, index);
    }
  }

  [[noreturn, gnu::noinline]] static void refuse_unknown_field(const TableType& type,
                                                               size_t index) {
    throw Damage(fmt::format(
        "has a field in slot {}, which this build's {} does not know and cannot carry over", index,
        type.name));
  }

  void field(Record owner, const Field& field, size_t at) {
    if (field.is_inline()) {
      cover(at, field.size, field.size);
      if (field.kind == Field::Kind::tag || field.enumeration == tensor_types_)
        enumerator(field, field.read(&file_[at]));
      return;
    }
    cover(at, sizeof(uoffset_t), sizeof(uoffset_t));
    const size_t start = follow(at);
    if (field.kind == Field::Kind::scalars) {
      vector(start, field.size);
    } else if (field.kind == Field::Kind::string) {
      string(start);
    } else if (field.kind == Field::Kind::strings || field.kind == Field::Kind::tables) {
      list(field, start);
    } else if (const Record child = owner.child(field)) {
      table(*child.type(), start);
    }
  }

  /// Returns the size of the elements, which follow their count.
  size_t elements(size_t start, size_t width) {
    cover(start, sizeof(uoffset_t), sizeof(uoffset_t));
    const uint64_t size = uint64_t{read<uoffset_t>(start)} * width;
    cover(start + sizeof(uoffset_t), size, 1);
    spend(size);
    return size;
  }

  void string(size_t start) {
    const size_t end = start + sizeof(uoffset_t) + elements(start, 1);
    cover(end, 1, 1);
    expect(file_[end] == 0);
  }

  size_t vector(size_t start, size_t width) {
    const size_t size = elements(start, width);
    if (size >= least_weights) source_.will_read(file_.subspan(start + sizeof(uoffset_t), 0));
    return size;
  }

  [[gnu::flatten, gnu::noinline]] void list(const Field& field, size_t start) {
    const size_t count = vector(start, sizeof(uoffset_t)) / sizeof(uoffset_t);
    for (size_t i = 0; i < count; ++i) {
      try {
        const size_t element = follow(start + (i + 1) * sizeof(uoffset_t));
        field.kind == Field::Kind::strings ? string(element) : table(*field.table, element);
      } catch (Damage& damage) {
        damage.lies_in("[{}]", i);
        throw;
      }
    }
  }

  /// For tags and types. Other enums may grow without harm, since their values are carried over as
  /// numbers.
  [[gnu::noinline]] void enumerator(const Field& field, int64_t value) const {
    if (value == 0) return;
    const auto type = static_cast<TensorType>(value);
    const bool known = field.kind == Field::Kind::tag
                           ? field.enumeration->find(value) != nullptr
                           : is_valid(type) && to_wire(from_wire(type), format_) == type;
    if (!known) {
      throw Damage(fmt::format("is {}, which is no {} of {} that this build knows", value,
                               field.enumeration->name, name_of(format_)));
    }
  }

  const Source& source_;
  Bytes file_;
  Format format_;
  const TableType& random_options_ = table_type<schema::RandomOptions>();
  const EnumType* tensor_types_ =
      tables_of(format_).tensor.field(schema::circle::Tensor::VT_TYPE).enumeration;
  uint64_t budget_;
  size_t extent_ = 0;
};

}  // namespace

VerifiedModel verify(const Source& file, Format format) {
  try {
    return Verifier(file, file.bytes(), format).run(tables_of(format).model);
  } catch (const Damage& damage) {
    fail("model{} {}", damage.path, damage.problem);
  }
}

Record verify(const Source& source, Bytes flatbuffer, const TableType& root) {
  try {
    return Verifier(source, flatbuffer, Format::tflite).run(root).root;
  } catch (const Damage& damage) {
    fail("{}{} {}", root.name, damage.path, damage.problem);
  }
}

bool has_narrow_seeds(Record random_options) {
  using schema::RandomOptions;
  const auto& table = random_options.as<flatbuffers::Table>();
  const int size = load<Slot>(table.GetVTable() + sizeof(Slot));
  const int seed = table.GetOptionalFieldOffset(RandomOptions::VT_SEED);
  const int seed2 = table.GetOptionalFieldOffset(RandomOptions::VT_SEED2);
  constexpr int wide = sizeof(int64_t);
  const int last = std::max(seed, seed2);
  return last != 0 &&
         (size - last < wide || (seed != 0 && seed2 != 0 && std::abs(seed - seed2) < wide));
}

}  // namespace shaper
