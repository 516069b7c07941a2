#include <gmock/gmock.h>

#include <map>
#include <set>

#include "importers/import.h"
#include "passes/analysis/axes/axis_map.h"
#include "passes/infer/custom_options.h"
#include "passes/infer/inference.h"
#include "passes/infer/rules/custom.h"
#include "tests/support/sandbox.h"

namespace shaper {
namespace {

/// The operators that have a shape rule and only fixed axes, under the reason.
std::map<std::string_view, std::vector<std::string_view>> operators_without_maps() {
  return {
      {"its subgraphs are followed instead",
       {"CALL", "CALL_ONCE", "IF", "WHILE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE",
        "STABLEHLO_WHILE"}},
      {"its sizes are those of state that other operators share",
       {"ASSIGN_VARIABLE", "READ_VARIABLE", "VAR_HANDLE", "HASHTABLE", "HASHTABLE_IMPORT",
        "HASHTABLE_SIZE", "ATTENTION"}},
      {"its axes count the axes of other tensors", {"BROADCAST_ARGS", "BroadcastGradientArgs"}},
      {"only its stored result states its sizes",
       {"STABLEHLO_BROADCAST_IN_DIM", "STABLEHLO_IOTA", "STABLEHLO_RESHAPE",
        "STABLEHLO_RNG_BIT_GENERATOR"}},
      {"a list among its options states every size",
       {"STABLEHLO_SLICE", "STABLEHLO_DYNAMIC_SLICE"}},
      {"its indices may address any axis of its result", {"SPARSE_TO_DENSE", "STABLEHLO_SCATTER"}},
      {"it takes one sample, whole",
       {"SKIP_GRAM", "AudioMicrofrontend", "TFLite_Detection_PostProcess"}},
      {"its sizes lie in an operand that has no role, so nothing can amend them",
       {"BroadcastTo", "Multinomial", "RandomStandardNormal", "RandomUniform", "RandomUniformInt",
        "SplitV"}},
  };
}

/// Operators that get their map by their trait or family count as one.
std::string_view name_of_map(const OperatorInfo& row) {
  if (row.has(Trait::elementwise)) return "elementwise";
  constexpr std::array sharing{Family::ArgExtreme, Family::Random,   Family::Reduction,
                               Family::Resize,     Family::Segments, Family::Suppression};
  return std::ranges::count(sharing, row.family) > 0 ? row.family_name : row.name;
}

std::set<std::string> operators_with_rules() {
  std::set<std::string> names;
  for (const OperatorInfo& row : all_operators()) {
    if (row.family != Family::FromFile && row.family != Family::NoOperator &&
        row.code != OpCode::CUSTOM)
      names.emplace(name_of_map(row));
  }
  for (const auto table : {runtime_operators(), tensorflow_operators()}) {
    for (const CustomOperator& row : table) names.emplace(row.name);
  }
  return names;
}

/// Adds the operators of a text model whose maps say anything, and checks them against the shapes.
void add_mapped_operators(const std::string& text, std::set<std::string>& names) {
  const Listener silent;
  const auto module = import_model(std::make_unique<Source>(text), silent);
  GivenSizes given(*module);
  const InferenceOptions options;
  Inference inference(*module, given, options, silent);
  inference.run();
  for (const NodeId node : (*module)[GraphId(0)].schedule()) {
    const Operator op(*module, {GraphId(0), node});
    const std::string name(op.is(OpCode::CUSTOM) ? tensorflow_name(op.node())
                                                 : name_of_map(info(op.code())));
    const axes::AxisMap map = axes::axis_map(op);
    const auto check = [&](Tensor tensor, const axes::Axes& axes) {
      const Dims dims = tensor.shape().value_or(Dims{});
      ASSERT_EQ(axes.size(), dims.size()) << name << " in " << text;
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        Dim size = 1;
        for (const axes::FactorId id : axes[axis]) size = size * map[id].size;
        EXPECT_NE(decide(equal(size, dims[axis])), Answer::no) << name << " in " << text;
      }
    };
    for (size_t slot = 0; slot < map.operands.size(); ++slot)
      check(op.operand(slot), map.operands[slot]);
    for (size_t index = 0; index < map.results.size(); ++index)
      check(op.result(index), map.results[index]);
    if (std::ranges::count(map.factors, axes::Factor::Kind::fixed, &axes::Factor::kind) <
        std::ssize(map.factors))
      names.insert(name);
  }
}

std::set<std::string> operators_mapped_in_text_cases() {
  std::set<std::string> names;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(test::source_path("tests/cases"))) {
    if (!file.is_regular_file()) continue;
    const std::string text = test::read_file(file.path());
    for (size_t start = text.find("# case "); start != std::string::npos;) {
      const size_t end = text.find("\n# case ", start + 1);
      const std::string model = text.substr(start, end - start);
      start = end;
      if (model.find("--strict") != std::string::npos) continue;
      try {
        add_mapped_operators(model, names);
      } catch (const Fault&) {
        continue;  // Many cases are about errors.
      }
    }
  }
  return names;
}

TEST(AxisMaps, EveryOperatorWithARuleHasOneThatFitsItsShapes) {
  std::set<std::string> expected = operators_with_rules();
  for (const auto& [reason, names] : operators_without_maps()) {
    for (const std::string_view name : names)
      EXPECT_EQ(expected.erase(std::string(name)), 1U) << name;
  }
  EXPECT_THAT(operators_mapped_in_text_cases(), testing::ContainerEq(expected))
      << "An operator needs a map and a text case, or a reason in operators_without_maps.";
}

}  // namespace
}  // namespace shaper
