#include "ir/wire/verifier.h"

#include <algorithm>

#include "ir/support/diagnostics.h"
#include "ir/tensor/tensor_type.h"
#include "ir/wire/unfolding.h"

namespace shaper {
namespace {

using flatbuffers::uoffset_t;

/// Shorter vectors are shapes and operands, which lie among the tables that are needed anyway.
constexpr size_t least_weights = 256;

/// Unwinds to `verify`, gathering the path to the damage on the way.
struct Damage : std::exception {
  explicit Damage(std::string text) : problem(std::move(text)) {}
  std::string problem;
  std::string path;
};

class Verifier {
 public:
  Verifier(const Source& source, Bytes file, Format format)
      : source_(source),
        file_(file),
        format_(format),
        checks_(file_.data(), std::min<size_t>(file_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), 64,
                UINT32_MAX),
        budget_(std::max(max_sharing * file_.size(), free_unfolded_size)) {}

  VerifiedModel run(const TableType& type) {
    expect(reinterpret_cast<uintptr_t>(file_.data()) % sizeof(uoffset_t) == 0);
    const Record root(type, follow(0));
    table(root);
    return {.root = root, .extent = extent_};
  }

 private:
  [[noreturn, gnu::noinline]] static void refuse(const char* problem) { throw Damage(problem); }

  static void expect(bool holds) {
    if (!holds) refuse("lies outside the file, or is misaligned: the file is truncated or damaged");
  }

  [[nodiscard]] size_t position(const uint8_t* at) const {
    return static_cast<size_t>(at - file_.data());
  }

  const uint8_t* follow(size_t at) {
    const size_t distance = checks_.VerifyOffset(at);
    expect(distance != 0);
    return &file_[at + distance];
  }

  void cover(const uint8_t* start, size_t size, uint64_t cost) {
    extent_ = std::max(extent_, position(start) + size);
    if (cost > budget_) refuse("is shared so often that the file unfolds beyond the limit");
    budget_ -= cost;
  }

  void table(Record record) {
    expect(checks_.VerifyTableStart(record.address()));
    checks_.EndTable();
    const auto& raw = record.as<flatbuffers::Table>();
    const uint8_t* vtable = raw.GetVTable();
    const size_t vtable_size = load<Slot>(vtable);
    expect(vtable_size >= 2 * sizeof(Slot));
    cover(vtable, vtable_size, vtable_size);
    cover(record.address(), sizeof(uoffset_t), unfolded_table_size);

    const TableType* type = record.type();
    if (type == &random_options_ && has_narrow_seeds(record))
      type = &table_type<schema::NarrowRandomOptions>();
    for (size_t slot = 2 * sizeof(Slot); slot < vtable_size; slot += sizeof(Slot)) {
      const size_t offset = load<Slot>(vtable + slot);
      if (offset == 0) continue;
      const size_t index = TableType::index_of(static_cast<Slot>(slot));
      if (index >= type->fields.size()) {
        throw Damage(fmt::format(
            "has a field in slot {}, which this build's {} does not know and cannot carry over",
            index, type->name));
      }
      try {
        field(record, type->fields[index], position(record.address()) + offset);
      } catch (Damage& damage) {
        damage.path.insert(0, fmt::format(".{}", type->fields[index].name));
        throw;
      }
    }
  }

  void field(Record owner, const Field& field, size_t at) {
    const size_t size = field.is_inline() ? field.size : sizeof(uoffset_t);
    expect(checks_.VerifyAlignment(at, size) && checks_.Verify(at, size));
    cover(&file_[at], size, 0);
    switch (field.kind) {
      case Field::Kind::scalar:
      case Field::Kind::tag:
        if (field.enumeration != nullptr) enumerator(field, field.read(&file_[at]));
        return;
      case Field::Kind::string: return string(follow(at));
      case Field::Kind::table:
      case Field::Kind::choice:
        follow(at);
        if (const Record child = owner.child(field)) table(child);
        return;
      case Field::Kind::scalars:
      case Field::Kind::strings:
      case Field::Kind::tables: return vector(field, follow(at));
    }
  }

  void string(const uint8_t* start) {
    const auto* string = reinterpret_cast<const flatbuffers::String*>(start);
    expect(checks_.VerifyString(string));
    cover(string->Data(), size_t{string->size()} + 1, string->size());
  }

  void vector(const Field& field, const uint8_t* start) {
    expect(checks_.VerifyVectorOrString(start, field.size));
    const Bytes elements(start + sizeof(uoffset_t), size_t{load<uoffset_t>(start)} * field.size);
    cover(elements.data(), elements.size(), elements.size());
    if (elements.size() >= least_weights) source_.will_read(elements.first(0));
    if (field.kind == Field::Kind::scalars) return;
    for (size_t i = 0; i < elements.size() / field.size; ++i) {
      try {
        const uint8_t* element = follow(position(elements.data()) + i * field.size);
        field.kind == Field::Kind::strings ? string(element) : table({*field.table, element});
      } catch (Damage& damage) {
        damage.path.insert(0, fmt::format("[{}]", i));
        throw;
      }
    }
  }

  /// Other enums may grow without harm, since their values are carried over as numbers.
  void enumerator(const Field& field, int64_t value) const {
    if (value == 0) return;
    const auto type = static_cast<TensorType>(value);
    const bool known = field.kind == Field::Kind::tag
                           ? field.enumeration->find(value) != nullptr
                           : field.enumeration->name != "TensorType" ||
                                 (is_valid(type) && to_wire(from_wire(type), format_) == type);
    if (!known) {
      throw Damage(fmt::format("is {}, which is no {} of {} that this build knows", value,
                               field.enumeration->name, name_of(format_)));
    }
  }

  const Source& source_;
  Bytes file_;
  Format format_;
  flatbuffers::Verifier checks_;
  const TableType& random_options_ = table_type<schema::RandomOptions>();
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
