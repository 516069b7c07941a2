#include "passes/analysis/cost_sizes.h"

#include <algorithm>

namespace shaper {
namespace {

/// The most that a data-dependent symbol can be, or the symbol itself.
Dim most_of(const Module& module, const Symbol& symbol) {
  const Site& site = symbol.site;
  if (site.origin == Origin::result && site.index == 0) {
    // A symbol's own bounds are numbers, and these two have a formula.
    const GraphId graph(site.graph);
    const Operator op(module, {graph, module[graph][ValueId(site.place)].producer});
    const Shape input = op.operand(0).shape();
    const bool selects = op.is(OpCode::WHERE) || op.is(OpCode::UNIQUE);
    if (selects && input && follows_from_input_sizes(product(*input))) return product(*input);
  }
  return symbol.bounds().max < max_size ? Dim(symbol.bounds().max) : symbol.dim;
}

Dim bounded_in(const Module& module, Dim size, const Symbol& symbol) {
  const auto at = [&](Dim value) {
    return substitute(size, [&](Symbol& each) { return &each == &symbol ? value : each.dim; });
  };
  const Range growth = range(at(symbol.dim + 1) - size);
  if (growth.min >= 0) return at(most_of(module, symbol));
  if (growth.max <= 0 && symbol.bounds().min > -max_size) return at(symbol.bounds().min);
  return range(size).max < max_size ? Dim(range(size).max) : size;
}

}  // namespace

Dim bounded_size(const Module& module, Dim size) {
  if (!size.is_formula() || follows_from_input_sizes(size)) return size;
  Dim bound = size;
  for_each_symbol(size, [&](const Symbol& symbol) {
    if (!symbol.is_input_size()) bound = bounded_in(module, bound, symbol);
  });
  return bound.is_unknown() ? size : bound;
}

Dim bounded_product(const Module& module, std::span<const Dim> sizes) {
  Dim total = 1;
  for (const Dim size : sizes) total = total * bounded_size(module, size);
  return total;
}

Dim bounded_elements(const Module& module, const Value& value) {
  return value.fact.shape ? bounded_product(module, *value.fact.shape) : Dim::unknown();
}

Dim bounded_bytes(const Module& module, const Value& value) {
  const TensorType type = value.fact.type;
  if (type == TensorType::RESOURCE) return sizeof(int32_t);  // Runtimes keep an index there.
  const Dim elements = bounded_elements(module, value);
  if (const size_t width = byte_width(type); width > 0)
    return elements * static_cast<int64_t>(width);
  const auto block_bytes = byte_size(type, 1);
  if (!block_bytes) return Dim::unknown();
  uint64_t block_elements = 1;
  while (byte_size(type, block_elements + 1) == block_bytes) ++block_elements;
  return ceil_div(elements, static_cast<int64_t>(block_elements)) *
         static_cast<int64_t>(*block_bytes);
}

}  // namespace shaper
