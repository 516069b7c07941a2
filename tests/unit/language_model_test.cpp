// The options for language models, through the library. LiteRT-LM judges them in
// tests/differential.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "circle_shaper/model.h"

namespace shaper::language_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string step(std::string_view key, int tokens) {
  return fmt::format(R"(
graph {0}(%x: f32[1,{1},4], %at: i32[{1}], %mask: f32[1,1,{1},16], %cache: f32[1,16,4]) {{
  %first = SLICE(%at, i32[0], i32[1])
  %start = CONCATENATION(i32[0], %first, i32[0]) {{axis=0}}
  %next = DYNAMIC_UPDATE_SLICE(%cache, %x, %start)
  %scores = BATCH_MATMUL(%x, %next) {{adjoint_rhs=true}}
  %masked = ADD(%scores, %mask)
  %y = BATCH_MATMUL(%masked, %next)
  return %next, %y
}})",
                     key, tokens);
}

Model decoder() {
  std::string text = "model tflite" + step("prefill_4", 4) + step("decode", 1);
  for (const char* key : {"prefill_4", "decode"}) {
    text += fmt::format(
        "\nsignature {0} = {0}(embeddings=%x, input_pos=%at, mask=%mask, kv_cache_k_0=%cache) -> "
        "(kv_cache_k_0=%next, logits=%y)",
        key);
  }
  return Model::from_bytes(text);
}

std::vector<std::string> masks_of(Model& model) {
  std::vector<std::string> masks;
  for (const SignatureInfo& signature : model.signatures())
    masks.push_back(signature.key + signature.inputs[2].tensor.shape_text());
  return masks;
}

TEST(LanguageModel, GetsAnotherContextAndOtherPrefills) {
  Model model = decoder();
  EXPECT_THAT(model.set_context(37),
              ElementsAre("context: 37 tokens", "prefill: 4 tokens at once"));
  model.set_prefill({20, 6, 6});
  EXPECT_THAT(masks_of(model),
              ElementsAre("prefill_6[1,1,6,37]", "prefill_20[1,1,20,37]", "decode[1,1,1,37]"));
  const LanguageModelInfo info = model.language_model().value_or(LanguageModelInfo{});
  EXPECT_EQ(info.context, 37);
  EXPECT_EQ(info.cache_bytes_per_token, 16);
  EXPECT_THAT(model.overview(), HasSubstr("signatures: prefill_6, prefill_20, decode\n"));
}

TEST(LanguageModel, GetsADynamicContext) {
  Model model = decoder();
  model.make_context_dynamic();
  EXPECT_THAT(masks_of(model), ElementsAre("prefill[1,1,tokens,context]", "decode[1,1,1,context]"));
  EXPECT_EQ(model.signatures()[0].outputs.size(), 1);
  EXPECT_THAT([&] { model.set_prefill({4}); }, ThrowsMessage<Error>(HasSubstr("any number")));
}

TEST(LanguageModel, StaysAsItWasAfterARefusal) {
  Model model = decoder();
  const std::string before = model.to_bytes();
  EXPECT_THAT([&] { model.set_prefill({8, 17}); },
              ThrowsMessage<Error>(HasSubstr("context of 16")));
  EXPECT_THROW(model.replace_model("a", "b.tflite"), UsageError);
  EXPECT_EQ(model.to_bytes(), before);
}

}  // namespace
}  // namespace shaper::language_test
