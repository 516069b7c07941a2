#include "circle_shaper/custom_rule.h"

#include "passes/infer/custom_options.h"
#include "passes/infer/operation.h"

namespace shaper {

/// An Extent is a Dim that needs none of the graph's headers.
struct ExtentAccess {
  static Dim dim(Extent extent) {
    if (extent.formula_ == nullptr) return extent.offset_;
    return {*static_cast<const Formula*>(extent.formula_), extent.offset_};
  }

  static Extent extent(Dim dim) {
    Extent extent(dim.offset());
    extent.formula_ = dim.formula();
    return extent;
  }
};

namespace {

constexpr auto dim = ExtentAccess::dim;
constexpr auto extent = ExtentAccess::extent;

std::optional<Extents> extents(const Shape& dims) {
  if (!dims) return std::nullopt;
  Extents result;
  std::ranges::transform(*dims, std::back_inserter(result), extent);
  return result;
}

}  // namespace

Extent Extent::unknown() { return extent(Dim::unknown()); }
std::optional<int64_t> Extent::number() const { return dim(*this).number(); }

Extent operator+(Extent a, Extent b) { return extent(dim(a) + dim(b)); }
Extent operator-(Extent a, Extent b) { return extent(dim(a) - dim(b)); }
Extent operator*(Extent a, Extent b) { return extent(dim(a) * dim(b)); }
Extent floor_div(Extent a, Extent b) { return extent(floor_div(dim(a), dim(b))); }
Extent min(Extent a, Extent b) { return extent(min(dim(a), dim(b))); }
Extent max(Extent a, Extent b) { return extent(max(dim(a), dim(b))); }

size_t CustomCall::operand_count() const { return operation_.operand_count(); }
size_t CustomCall::result_count() const { return operation_.result_count(); }

std::optional<Extents> CustomCall::shape(size_t operand) const {
  return operation_.has(operand) ? extents(operation_.shape(operand)) : std::nullopt;
}

std::optional<Extents> CustomCall::values(size_t operand) const {
  return extents(operation_.integers(operand));
}

std::span<const uint8_t> CustomCall::options() const { return operation_.node().custom_options; }

std::optional<int64_t> CustomCall::option(std::string_view name) const {
  return CustomOptions(operation_.node()).integer(name);
}

void CustomCall::require_equal(Extent a, Extent b, std::string_view why) {
  operation_.same(dim(a), dim(b), why);
}

// NOLINTNEXTLINE(*-to-static): to its caller, this refuses the call.
void CustomCall::refuse(std::string_view why) const { throw Contradiction(std::string(why)); }

void CustomCall::set_shape(size_t result, const Extents& shape) {
  Dims dims;
  std::ranges::transform(shape, std::back_inserter(dims), dim);
  operation_.result(result, dims, operation_.stored_type(TensorType::FLOAT32, result));
}

}  // namespace shaper
