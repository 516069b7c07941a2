// The tensors of a Patch that hold sizes.

#include "ir/formula/formulas.h"
#include "ir/tensor/constants.h"
#include "passes/edit/patch.h"

namespace shaper {
namespace {

using enum OpCode;

Dims with_lone_formula_open(Dims sizes) {
  const auto is_open = [](Dim size) { return !size.is_number() || size.offset() <= 0; };
  if (std::ranges::count_if(sizes, is_open) == 1)
    std::ranges::replace_if(sizes, &Dim::is_formula, -1);
  return sizes;
}

}  // namespace

/// Works out formulas at run time, each as an INT32 vector of one element.
class Patch::Sizes {
 public:
  static Offers& offers_of(Patch& patch) {
    if (!patch.offers_) patch.offers_ = std::make_unique<Offers>();
    return *patch.offers_;
  }

  explicit Sizes(Patch& patch) : patch_(patch), offers_(offers_of(patch)) {}

  Tensor single(Dim value) {
    require(!value.is_unknown(), "the formula of a dimension is too long");
    if (value.is_number()) return patch_.int32s(std::array{value.offset()});
    const std::pair key(value.formula(), value.offset());
    // What lost its readers has been swept away.
    if (const Tensor known = offers_.computed[key]; known.producer()) return known;
    const Tensor computed = compute(value);
    return offers_.computed[key] = computed;
  }

 private:
  Tensor combine(OpCode code, Tensor left, Tensor right) {
    return left ? patch_.op(code, {left, right}) : right;
  }

  Tensor plus(Tensor tensor, int64_t number) {
    return number == 0 ? tensor : combine(ADD, tensor, single(number));
  }

  Tensor read(const SizeSource& source) {
    const Tensor shape = patch_.shape_of(source.tensor);
    return patch_.op(SLICE, {shape, single(static_cast<int64_t>(source.axis)), single(1)});
  }

  Tensor compute(const Atom& atom) {
    if (const auto found = offers_.multiples.find(atom.symbol); found != offers_.multiples.end()) {
      const Dim size = found->second.size;
      const int64_t coefficient = size.formula()->terms[0].coefficient;
      const Tensor multiple = single(size - size.offset());
      return coefficient == 1 ? multiple : combine(FLOOR_DIV, multiple, single(coefficient));
    }
    if (atom.symbol != nullptr) fail<DeadEnd>("no tensor here has the size {}", atom.symbol->name);
    // Sizes that broadcast are equal or 1.
    OpCode code = atom.kind == Atom::Kind::min ? MINIMUM : MAXIMUM;
    if (atom.kind == Atom::Kind::floor_div) code = FLOOR_DIV;
    Tensor result;
    for (const Dim argument : atom.arguments) result = combine(code, result, single(argument));
    return result;
  }

  Tensor compute(Dim value) {
    if (const auto found = offers_.sizes.find(value.formula()); found != offers_.sizes.end()) {
      const Dim size = found->second.size;
      return size == value ? read(found->second)
                           : plus(single(size), value.offset() - size.offset());
    }
    Tensor sum;
    for (const Term& term : value.formula()->terms) {
      Tensor product = term.coefficient == 1 ? Tensor{} : single(term.coefficient);
      for (const Atom* atom : term.factors) product = combine(MUL, product, compute(*atom));
      sum = combine(ADD, sum, product);
    }
    return plus(sum, value.offset());
  }

  Patch& patch_;
  Offers& offers_;
};

void Patch::offer(Tensor tensor, size_t axis, Dim size) {
  if (!size.is_formula()) return;
  Offers& offers = Sizes::offers_of(*this);
  const SizeSource source{.tensor = tensor, .axis = axis, .size = size};
  offers.sizes.try_emplace(size.formula(), source);
  const std::vector<Term>& terms = size.formula()->terms;
  const Atom* atom = terms.size() == 1 ? lone_atom(terms[0]) : nullptr;
  if (atom != nullptr && atom->symbol != nullptr)
    offers.multiples.try_emplace(atom->symbol, source);
}

void Patch::offer(Tensor tensor, const Dims& sizes) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) offer(tensor, axis, sizes[axis]);
}

Tensor Patch::integers(const Dims& dims, const Dims& values, TensorType type) {
  if (const auto data = encode(module_.storage, type, *integer_contents(values)))
    return constant(type, dims, *data);
  require(!are_numbers(values), "a size is too large for its type");
  Tensors runs;
  for (const auto* at = values.begin(); at != values.end();) {
    const auto* formula = std::find_if_not(at, values.end(), std::mem_fn(&Dim::is_number));
    runs.push_back(formula == at ? Sizes(*this).single(*at) : list(Dims(at, formula)));
    at = std::max(formula, at + 1);
  }
  return cast(reshape(concatenate(runs, 0), dims), type);
}

Tensor Patch::patched(Tensor old, const Dims& values) {
  const auto known = old.numbers();
  Dims kept;
  Dims entries;
  for (size_t i = 0; i < values.size(); ++i) {
    const Dim otherwise = known ? (*known)[i] : 0;
    kept.push_back(values[i].is_unknown() ? 1 : 0);
    entries.push_back(values[i].is_unknown() ? otherwise : values[i]);
  }
  const Tensor fresh = integers(old.dims(), entries, old.type());
  if (known || std::ranges::count(kept, 1) == 0) return fresh;
  return op(ADD, {op(MUL, {old, integers(old.dims(), kept, old.type())}), fresh});
}

Tensor Patch::reshape_target(Dims sizes) { return list(with_lone_formula_open(std::move(sizes))); }

bool Patch::can_reshape_to(const Dims& sizes) const {
  return std::ranges::all_of(with_lone_formula_open(sizes), [&](Dim size) {
    if (!size.is_formula() || !offers_) return size.is_number();
    return offers_->sizes.contains(size.formula()) || !any_symbol(size, [&](const Symbol& symbol) {
             return !offers_->multiples.contains(&symbol);
           });
  });
}

}  // namespace shaper
