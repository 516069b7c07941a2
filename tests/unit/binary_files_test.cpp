// Files that the text form cannot describe: old revisions, damage, and gigabytes.

#include <flatbuffers/flexbuffers.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include "circle_shaper/model.h"
#include "exporters/binary_exporter.h"
#include "importers/import.h"
#include "ir/operators/dispatch_op.h"
#include "ir/support/output_file.h"
#include "ir/wire/end_padding.h"
#include "tests/support/sandbox.h"

namespace shaper {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
namespace circle = schema::circle;

/// A Circle file of one operator on tensors of shape [2], as its fields say.
struct RawModel {
  int8_t code = static_cast<int8_t>(OpCode::RELU);
  int32_t wide_code = 0;
  uint32_t code_index = 0;
  std::vector<int32_t> inputs{0};
  std::vector<int32_t> outputs{1};
  size_t operator_count = 1;
  size_t tensor_count = 2;
  uint32_t buffer = 0;
  std::string name = "t";
  schema::DataFormat data_format = schema::DataFormat::CHANNELS_LAST;
  schema::BuiltinOptions tag = schema::BuiltinOptions::NONE;
  std::function<Offset(Builder&)> options = [](Builder&) { return 0; };
  std::vector<uint8_t> custom_options;
  const char* custom_name = nullptr;

  [[nodiscard]] std::string bytes() const {
    Builder b;
    const std::vector<int32_t> shape{2};
    const std::vector tensors(tensor_count, circle::CreateTensorDirect(b, &shape, TensorType::INT32,
                                                                       buffer, name.c_str()));
    const std::vector operators(
        operator_count,
        schema::CreateOperatorDirect(b, code_index, &inputs, &outputs, tag, options(b),
                                     custom_options.empty() ? nullptr : &custom_options));
    const std::vector<int32_t> first{0};
    const std::vector graphs{circle::CreateSubGraphDirect(b, &tensors, &first, &first, &operators,
                                                          nullptr, data_format)};
    const std::vector codes{schema::CreateOperatorCodeDirect(b, code, custom_name, 1, wide_code)};
    b.Finish(circle::CreateModelDirect(b, 0, &codes, &graphs), "CIR0");
    return std::string(as_text({b.GetBufferPointer(), b.GetSize()}));
  }
};

std::string printed(const std::string& bytes) {
  std::string text;
  Model::from_bytes(bytes).print([&](std::string_view part) { text += part; });
  return text;
}

void expect_refused(const RawModel& model, const char* message) {
  EXPECT_THAT([&] { printed(model.bytes()); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST(OldCircle, NegativeCodesInTheOldByteAreCirclesOperators) {
  EXPECT_THAT(printed(RawModel{.code = -2, .inputs = {0, 0, 0}}.bytes()),
              HasSubstr("INSTANCE_NORM("));
}

TEST(OldCircle, NarrowSeedsAreWidened) {
  const RawModel model{
      .code = 127,
      .wide_code = static_cast<int32_t>(OpCode::RANDOM_UNIFORM),
      .tag = schema::BuiltinOptions::RandomOptions,
      .options = [](Builder& b) { return schema::CreateNarrowRandomOptions(b, -7, 9).o; }};
  EXPECT_THAT(printed(model.bytes()), HasSubstr("{seed=-7, seed2=9}"));
}

TEST(OldCircle, ChannelsFirstIsRefusedByName) {
  expect_refused({.data_format = schema::DataFormat::CHANNELS_FIRST}, "CHANNELS_FIRST");
}

TEST(Damage, IndicesOutOfRangeAreLocated) {
  expect_refused({.code_index = 3}, "operator #0: operator code 3 does not exist");
  expect_refused({.inputs = {7}}, "RELU #0: tensor 7 does not exist");
  expect_refused({.outputs = {-2}}, "RELU #0: tensor -2 does not exist");
  expect_refused({.buffer = 5}, "tensor 't': buffer 5 does not exist");
  expect_refused({.code = 127, .wide_code = 999}, "builtin code 999");
}

TEST(Damage, BrokenStructureIsLocated) {
  expect_refused({.operator_count = 2}, "RELU #1: tensor 't' has two producers");
  expect_refused({.outputs = {0}}, "both a result and an input");
  expect_refused({.inputs = {0, 0}}, "it has 2 operands, but takes at most 1");
  expect_refused({.outputs = {}}, "it has 0 results, but makes 1");
}

TEST(Damage, WhatCannotBeCarriedOverIsRefusedByName) {
  const auto with_extra_field = [](Builder& b) { return schema::CreateGatherOptions(b, 1, 1).o; };
  expect_refused({.tag = schema::BuiltinOptions::SoftmaxOptions, .options = with_extra_field},
                 "operators[0].builtin_options has a field in slot 1");
  expect_refused({.tag = schema::BuiltinOptions{200}, .options = with_extra_field},
                 "is 200, which is no BuiltinOptions");
}

TEST(Damage, ManyOffsetsToOneTableCannotDemandMuch) {
  expect_refused({.tensor_count = 100'000, .name = std::string(100'000, 'x')}, "shared so often");
}

TEST(Damage, EveryTruncationAndEveryChangedByteGivesAnErrorOrAModel) {
  const test::Sandbox box;
  box.ok(test::source_path("res/examples/filter.txt").string() + " m.tflite");
  const std::string whole = box.read("m.tflite");
  for (size_t size = 0; size < whole.size() - end_padding; ++size)
    EXPECT_THROW(printed(whole.substr(0, size)), Error) << size;
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(~changed[at]);
    try {
      printed(changed);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size() / 3);
}

/// A model of one DISPATCH_OP, whose options are as LiteRT writes them.
std::string dispatching_to(BytecodePlace place) {
  flexbuffers::Builder options;
  options.ForceMinimumBitWidth(flexbuffers::BIT_WIDTH_64);
  options.Map([&] {
    options.UInt("bytecode_size", place.size);
    options.UInt("bytecode_offset", place.offset);
    options.String("name", "partition");
  });
  options.Finish();
  return RawModel{.code = static_cast<int8_t>(OpCode::CUSTOM),
                  .custom_options = options.GetBuffer(),
                  .custom_name = "DISPATCH_OP"}
      .bytes();
}

TEST(DispatchOp, ItsBytecodeMovesAndKeepsItsAlignment) {
  constexpr size_t page = 4096;
  const std::string bytecode("\0\0for the NPU\0", 14);
  std::string file = dispatching_to({.offset = 3 * page, .size = bytecode.size()});
  file.resize(3 * page);
  const test::Sandbox box;
  box.write("a.circle", file + bytecode);
  box.ok("a.circle b.tflite");
  box.ok("b.tflite c.tflite");
  EXPECT_EQ(box.read("c.tflite"), box.read("b.tflite"));

  const auto module = import_model(Source::open(box.path("b.tflite")), {});
  const BytecodePlace place = find_bytecode(module->graphs[0].nodes()[0]).value();
  EXPECT_EQ(place, (BytecodePlace{page, bytecode.size()}));
  EXPECT_EQ(box.read("b.tflite").substr(page), bytecode + std::string(end_padding, '\0'));

  EXPECT_THAT(box.run("a.circle a.txt").err, HasSubstr("cannot carry over the bytecode"));
  box.write("printed.txt", box.ok("--print a.circle"));
  EXPECT_THAT(box.run("printed.txt d.circle").err,
              HasSubstr("this is not a Circle, TFLite or text model"));
}

TEST(DispatchOp, BytecodeOutsideTheFileIsRefused) {
  EXPECT_THAT([] { printed(dispatching_to({.offset = 8, .size = 4096})); },
              ThrowsMessage<Error>(HasSubstr("its bytecode lies outside the file")));
}

TEST(Export, ATensorWithoutANameGetsAnEmptyOne) {
  const test::Sandbox box;
  box.write("m.txt", "graph(%x: f32[2]) { %y = ADD(%x, f32[1,2]) return %y }");
  box.ok("m.txt m.circle");
  const std::string file = box.read("m.circle");
  const auto& tensors =
      *flatbuffers::GetRoot<circle::Model>(file.data())->subgraphs()->Get(0)->tensors();
  ASSERT_EQ(tensors.size(), 3);
  for (const auto* tensor : tensors) EXPECT_NE(tensor->name(), nullptr);
}

TEST(ChangingInput, IsAnErrorInTheLibrary) {
  const test::Sandbox box;
  box.write("m.circle", RawModel{}.bytes());
  Model model = Model::load(box.path("m.circle"), {.map_file = true});
  std::filesystem::resize_file(box.path("m.circle"), 0);
  EXPECT_THAT([&] { model.save(box.path("out.circle")); },
              ThrowsMessage<Error>(HasSubstr("the file changed while it was being read")));
  EXPECT_FALSE(box.has("out.circle"));
}

TEST(LargeFiles, DataMovesBehindTheFlatbufferWhenItMust) {
  constexpr size_t size = 1100U << 20U;
  void* zeros = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  const std::span data(static_cast<uint8_t*>(zeros), size);
  data.back() = 42;
  const test::Sandbox box;
  const auto save = [&](const Module& module, Format format) {
    OutputFile file(box.path("large"));
    export_binary(module, format, file, {});
    file.commit();
    return import_model(Source::open(box.path("large")), {});
  };

  auto module = import_model(
      std::make_unique<Source>(
          R"(graph main() { %y: f32[1] = CUSTOM "Big"(u8[1,2]) return %y } metadata m = "v")"),
      {});
  module->buffers[1].data = module->graphs[0][NodeId(0)].custom_options = data;
  for (const Format format : {Format::tflite, Format::circle}) {
    module = save(*module, format);
    EXPECT_GT(module->source->bytes().size(), 2 * size);
    EXPECT_TRUE(module->buffers[1].out_of_line);
    EXPECT_FALSE(module->buffers[2].out_of_line);
    for (const Bytes read :
         {module->buffers[1].data, module->graphs[0].nodes()[0].custom_options}) {
      ASSERT_EQ(read.size(), size);
      EXPECT_EQ(read.back(), 42);
    }
  }
  munmap(zeros, size);
}

}  // namespace
}  // namespace shaper
