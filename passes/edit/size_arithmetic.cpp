#include "passes/edit/size_arithmetic.h"

#include "ir/formula/formulas.h"
#include "ir/tensor/constants.h"

namespace shaper {

using enum OpCode;

namespace {

Dims with_lone_formula_open(Dims sizes) {
  const auto is_open = [](Dim size) { return !size.is_number() || size.offset() <= 0; };
  if (std::ranges::count_if(sizes, is_open) == 1)
    std::ranges::replace_if(sizes, &Dim::is_formula, -1);
  return sizes;
}

}  // namespace

void SizeArithmetic::offer(Tensor tensor, size_t axis, Dim size) {
  if (!size.is_formula()) return;
  const Source source{.tensor = tensor, .axis = axis, .size = size};
  sources_.try_emplace(size.formula(), source);
  const std::vector<Term>& terms = size.formula()->terms;
  const Atom* atom = terms.size() == 1 ? lone_atom(terms[0]) : nullptr;
  if (atom != nullptr && atom->symbol != nullptr) multiples_.try_emplace(atom->symbol, source);
}

void SizeArithmetic::offer(Tensor tensor, const Dims& sizes) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) offer(tensor, axis, sizes[axis]);
}

Tensor SizeArithmetic::combine(OpCode code, Tensor left, Tensor right) {
  return left ? editor_.add(code, {left, right}) : right;
}

Tensor SizeArithmetic::with_type(Tensor tensor, TensorType type) {
  if (tensor.type() == type) return tensor;
  return editor_.add(CAST, {tensor}, editor_.make(schema::CreateCastOptions, tensor.type(), type),
                     integers({}, {0}, type));
}

Tensor SizeArithmetic::read(const Source& source) {
  const Tensor shape = editor_.add(SHAPE, {source.tensor},
                                   editor_.make(schema::CreateShapeOptions, TensorType::INT32));
  return editor_.add(SLICE, {shape, single(static_cast<int64_t>(source.axis)), single(1)});
}

Tensor SizeArithmetic::compute(const Atom& atom) {
  if (const auto found = multiples_.find(atom.symbol); found != multiples_.end()) {
    const Dim size = found->second.size;
    const int64_t coefficient = size.formula()->terms[0].coefficient;
    const Tensor multiple = single(size - size.offset());
    return coefficient == 1 ? multiple : combine(FLOOR_DIV, multiple, single(coefficient));
  }
  if (atom.symbol != nullptr) fail("no tensor here has the size {}", atom.symbol->name);
  // Sizes that broadcast are equal or 1.
  OpCode code = atom.kind == Atom::Kind::min ? MINIMUM : MAXIMUM;
  if (atom.kind == Atom::Kind::floor_div) code = FLOOR_DIV;
  Tensor result;
  for (const Dim argument : atom.arguments) result = combine(code, result, single(argument));
  return result;
}

Tensor SizeArithmetic::compute(Dim value) {
  const auto plus = [&](Tensor tensor, int64_t number) {
    return number == 0 ? tensor : combine(ADD, tensor, single(number));
  };
  if (const auto found = sources_.find(value.formula()); found != sources_.end()) {
    const Dim size = found->second.size;
    return size == value ? read(found->second) : plus(single(size), value.offset() - size.offset());
  }
  Tensor sum;
  for (const Term& term : value.formula()->terms) {
    Tensor product = term.coefficient == 1 ? Tensor{} : single(term.coefficient);
    for (const Atom* atom : term.factors) product = combine(MUL, product, compute(*atom));
    sum = combine(ADD, sum, product);
  }
  return plus(sum, value.offset());
}

Tensor SizeArithmetic::single(Dim value) {
  if (value.is_unknown()) fail("the formula of a dimension is too long");
  if (value.is_number()) return integers({1}, {value});
  // What lost its readers has been swept away.
  if (const Tensor known = made_[{value.formula(), value.offset()}]; known.producer()) return known;
  const Tensor computed = compute(value);
  return made_[{value.formula(), value.offset()}] = computed;
}

Tensor SizeArithmetic::integers(const Dims& dims, const Dims& values, TensorType type) {
  if (const auto data = encode(editor_.module().storage, type, *integer_contents(values)))
    return editor_.constant(type, dims, *data);
  std::vector<Tensor> runs;
  for (const auto* at = values.begin(); at != values.end();) {
    const auto* formula = std::find_if_not(at, values.end(), std::mem_fn(&Dim::is_number));
    runs.push_back(formula == at ? single(*at) : list(Dims(at, formula)));
    at = std::max(formula, at + 1);
  }
  const Tensor flat = runs.size() == 1 ? runs[0] : editor_.add(CONCATENATION, runs);
  return with_type(dims.size() == 1 ? flat : editor_.reshape(flat, *to_numbers(dims)), type);
}

Tensor SizeArithmetic::patched(Tensor old, const Dims& values) {
  const Dims dims = *old.shape();
  const auto known = old.numbers();
  Dims kept;
  Dims entries;
  for (size_t i = 0; i < values.size(); ++i) {
    const Dim otherwise = known ? (*known)[i] : 0;
    kept.push_back(values[i].is_unknown() ? 1 : 0);
    entries.push_back(values[i].is_unknown() ? otherwise : values[i]);
  }
  const Tensor fresh = integers(dims, entries, old.type());
  if (known || std::ranges::count(kept, 1) == 0) return fresh;
  return combine(ADD, combine(MUL, old, integers(dims, kept, old.type())), fresh);
}

Tensor SizeArithmetic::prefixed(Tensor old, const Dims& values) {
  const Dims row = part(*old.shape(), 1);
  if (const auto known = old.numbers())
    return integers(Dims{old.shape()->front() + 1} + row, values + to_dims(*known), old.type());
  return editor_.add(CONCATENATION, {integers(Dims{1} + row, values, old.type()), old});
}

Tensor SizeArithmetic::target(Dims sizes) { return list(with_lone_formula_open(std::move(sizes))); }

bool SizeArithmetic::can_target(const Dims& sizes) const {
  return std::ranges::all_of(with_lone_formula_open(sizes), [&](Dim size) {
    if (!size.is_formula()) return size.is_number();
    return sources_.contains(size.formula()) ||
           !any_symbol(size, [&](const Symbol& symbol) { return !multiples_.contains(&symbol); });
  });
}

Tensor SizeArithmetic::reshape(Tensor input, const Dims& sizes) {
  const Tensor wanted = target(sizes);
  return editor_.add(RESHAPE, {input, wanted}, editor_.reshape_options(wanted), input);
}

}  // namespace shaper
