#include "passes/lower/speller.h"

#include "ir/tensor/quantization.h"

#include "passes/edit/size_arithmetic.h"
#include "passes/target/table.h"

namespace shaper {

Target Speller::target() const {
  const Target runtime = editor_.target().runtime();
  return runtime.obstacle(op_) ? runtime : editor_.target();
}

bool Speller::has(const std::vector<OpCode>& codes, TensorType type) const {
  const Target where = target();
  return std::ranges::all_of(codes, [&](OpCode code) { return where.has(code, type); });
}

bool Speller::lacks_kernel() const { return !target().has(op_.code(), data_of(op_).type()); }

// The tables judge operators in a graph, so the form is put there for the time of the question.
std::optional<Obstacle> Speller::obstacle_in(const Form& form) const {
  const Target where = target();
  Module& module = editor_.module();
  Node trial = op_.node();
  trial.version = 1;
  trial.options = form.options.value_or(trial.options);
  if (!form.operands.empty()) trial.operands.clear();
  for (const Tensor operand : form.operands) trial.operands.push_back(operand.id());

  std::swap(module[op_.ref()], trial);
  std::vector<Shape> shapes;
  for (const auto& [tensor, dims] : form.shapes)
    shapes.push_back(std::exchange(module[tensor.ref()].fact.shape, dims));
  TensorType& type = module[op_.result().ref()].fact.type;
  const TensorType old_type = std::exchange(type, form.result_type.value_or(type));
  auto found = where.obstacle(op_);
  type = old_type;
  for (size_t i = shapes.size(); i-- > 0;)
    module[form.shapes[i].first.ref()].fact.shape = shapes[i];
  std::swap(module[op_.ref()], trial);
  return found;
}

bool Speller::is_helped_by(const Form& form) const {
  const auto before = target().obstacle(op_);
  const auto after = obstacle_in(form);
  if (!before || !after) return before.has_value();
  return !target().is_delegate() && after->kind != Obstacle::Kind::version &&
         after->reason() != before->reason();
}

Tensor Speller::number(float value, TensorType type) {
  if (type == TensorType::FLOAT32) return editor_.floats({}, {&value, 1});
  const std::vector whole{static_cast<int64_t>(value)};
  if (type == TensorType::INT32) return editor_.int32s({}, whole);
  return editor_.constant(type, {}, editor_.module().storage.keep(bytes_of(whole)));
}

Tensor Speller::cast(Tensor input, TensorType type) {
  return editor_.add(OpCode::CAST, {input},
                     editor_.make(schema::CreateCastOptions, input.type(), type), number(0, type));
}

Record Speller::encoding(const std::vector<float>& scales,
                         const std::vector<int64_t>& zero_points) {
  return Quantization::make(editor_.module().storage, scales, zero_points);
}

Tensor Speller::reduce(OpCode code, Tensor input, const std::vector<int64_t>& axes) {
  const Tensor list = editor_.int32s(axes);
  return editor_.add(code, {input, list}, editor_.make(schema::CreateReducerOptions, true));
}

Tensor Speller::slice(Tensor input, size_t axis, int64_t first, int64_t count) {
  const Dims dims = *input.shape();
  std::vector<int64_t> begin(dims.size());
  std::vector<int64_t> size;
  for (const Dim each : dims) size.push_back(each.number().value_or(-1));
  begin[axis] = first;
  size[axis] = count;
  return editor_.add(OpCode::SLICE, {input, editor_.int32s(begin), editor_.int32s(size)}, {},
                     input);
}

Tensor Speller::join(const std::vector<Tensor>& parts, size_t axis) {
  return editor_.add(OpCode::CONCATENATION, parts,
                     editor_.make(schema::CreateConcatenationOptions, static_cast<int32_t>(axis),
                                  Activation::NONE),
                     parts[0]);
}

bool Speller::can_reshape(Tensor input, const Dims& sizes) const {
  SizeArithmetic arithmetic(editor_);
  arithmetic.offer(input, input.shape().value_or(Dims{}));
  return arithmetic.can_target(sizes);
}

Tensor Speller::reshape(Tensor input, const Dims& sizes) {
  SizeArithmetic arithmetic(editor_);
  arithmetic.offer(input, input.shape().value_or(Dims{}));
  return arithmetic.reshape(input, sizes);
}

bool Speller::finish(Tensor last) {
  const Operator maker = last.producer();
  editor_.become(op_, maker.code(), maker.operands(), maker.node().options);
  return true;
}

// x * (RELU6(x + 3) * (1 / 6)).
void spell_out_hard_swish(Editor& editor, Operator op) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  const Tensor three = s.number(3);
  const Tensor ramp =
      s(ADD, {x, three}, editor.make(schema::CreateAddOptions, Activation::RELU6, true));
  editor.become(op, MUL, {x, s(MUL, {ramp, s.number(1.0F / 6)})});
}

// e / SUM(e) with e = EXP((x - REDUCE_MAX(x)) * beta), along the last axis.
void spell_out_softmax(Editor& editor, Operator op) {
  using enum OpCode;
  Speller s(editor, op);
  const Tensor x = op[Role::input];
  const float beta = op.options<schema::SoftmaxOptions>().beta();
  const Tensor last_axis = s.number(-1, TensorType::INT32);
  const Record keep_dims = editor.make(schema::CreateReducerOptions, true);

  Tensor exponent = s(SUB, {x, s(REDUCE_MAX, {x, last_axis}, keep_dims)});
  if (beta != 1) exponent = s(MUL, {exponent, s.number(beta)});
  const Tensor powers = s(EXP, {exponent});
  editor.become(op, DIV, {powers, s(SUM, {powers, last_axis}, keep_dims)});
}

}  // namespace shaper
