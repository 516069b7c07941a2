#include "passes/interface/raw_pixels.h"

#include <cmath>

#include "passes/interface/conversions.h"
#include "passes/metadata/port_descriptions.h"

namespace shaper {
namespace {

constexpr double brightest_pixel = 255;
/// MobileNet states 127.5/127.5, and is quantised as 128/128.
constexpr double most_steps_apart = 1.5;

size_t input_position(const Module& module, Tensor input) {
  const std::vector<ValueId>& inputs = module[GraphId(0)].inputs();
  return static_cast<size_t>(std::ranges::find(inputs, input.id()) - inputs.begin());
}

/// Nothing unless it fits the input.
std::optional<Normalization> normalization_for(const Module& module, Tensor input) {
  const std::optional<Description> description = Description::read(module);
  const size_t position = input_position(module, input);
  const std::optional<ImageAxes> axes = image_axes(input.shape());
  if (!description || position >= description->inputs.size() || !axes || !encoding_of(input))
    return std::nullopt;
  std::optional<Normalization> stated = stated_normalization(description->inputs[position]);
  const bool fits =
      stated && stated->is_valid() &&
      (stated->is_uniform() || input.dims()[axes->channels] == std::ssize(stated->mean));
  return fits ? stated : std::nullopt;
}

Tensor normalized(Patch& patch, Tensor pixels, const Normalization& how) {
  Dims dims{std::ssize(how.mean)};
  dims.resize(pixels.rank() - image_axes(pixels.shape())->channels, 1);
  std::vector<float> factors;
  for (const float deviation : how.deviation) factors.push_back(1 / deviation);
  const Tensor centred = patch.op(OpCode::SUB, {pixels, patch.floats(dims, how.mean)});
  return patch.op(OpCode::MUL, {centred, patch.floats(dims, factors)});
}

}  // namespace

bool misreads_raw_pixels(const Module& module, Tensor input) {
  if (input.type() != TensorType::UINT8) return false;
  const std::optional<Normalization> stated = normalization_for(module, input);
  if (!stated) return false;
  // From a pixel to the byte that stands for its normalised number.
  const ChannelMap bytes = stated->map().then(implied_normalization(input.value()).map().inverse());
  return std::ranges::any_of(bytes.lines, [](ChannelMap::Line line) {
    const double at_brightest = (line.factor - 1) * brightest_pixel + line.shift;
    return std::max(std::abs(line.shift), std::abs(at_brightest)) > most_steps_apart;
  });
}

Tensors inputs_normalized_by_channel(const Module& module) {
  Tensors inputs = port_tensors(module, GraphId(0), Side::inputs);
  std::erase_if(inputs, [&](Tensor input) {
    return !(input.is_float() || input.type() == TensorType::UINT8) ||
           normalization_for(module, input).value_or(Normalization{}).is_uniform();
  });
  return inputs;
}

Tensor take_raw_pixels(Editor& editor, Tensor input) {
  Module& module = editor.module();
  if (input.value().is_output())
    refuse_for_description(name_port(module, input, Side::inputs) + " is an output too");
  const size_t position = input_position(module, input);
  const Normalization how = *normalization_for(module, input);
  Tensors cores = input.is_float() ? Tensors{} : inward_of(module, input, Side::inputs);
  if (cores.empty()) cores = {input};

  const bool is_a_scale = !input.is_float() && how.is_uniform() && how.deviation[0] > 0 &&
                          how.mean[0] >= 0 && how.mean[0] <= brightest_pixel;
  EdgeEncoding encoding{input.type(), input.is_float() ? 0.0F : 1.0F};
  if (is_a_scale) encoding = {input.type(), 1 / how.deviation[0], std::lround(how.mean[0])};
  Patch patch(editor, {module, {GraphId(0), NodeId{}}}, Purpose::required);
  const Tensor pixels = add_encoded(patch, input, encoding);
  patch.set_input(input, pixels);
  const Tensor reals = is_a_scale ? pixels : normalized(patch, convert(patch, pixels, {}), how);
  const Tensor inner = convert(patch, reals, *encoding_of(cores[0]));
  for (const Tensor core : cores) patch.replace(core, inner);
  editor.apply(patch);
  editor.sweep_released();

  if (!is_a_scale) {
    Description description = *Description::read(module);
    Record& port = description.inputs[position];
    port = with_normalization(module.storage, port, {});
    description.store(module);
  }
  return pixels;
}

}  // namespace shaper
