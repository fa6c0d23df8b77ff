#include "registry/signature.h"

#include "base/testing.h"

namespace sard {
namespace {

constexpr Type kFloat = {DType::kFloat32};
constexpr Type kDouble = {DType::kFloat64};
constexpr Type kInt64 = {DType::kInt64};

std::vector<Type> resolve(std::string_view text, const std::vector<Type>& inputs,
                          size_t outputs = 1) {
  const OperatorDef definition = {
      .name = "Op", .signature = text, .types = {{{"T", kFloatTypes}, {"K", kAllTypes}}}};
  return Signature(definition).resolve_types(inputs, outputs);
}

TEST(Signature, OutputTypesFollowFromInputs) {
  EXPECT_EQ(resolve("X:T -> Y:T, I:int64, Z:K", {kDouble}, 3),
            (std::vector{kDouble, kInt64, Type{}}));
  EXPECT_EQ(resolve("-> Y:int64", {}), std::vector{kInt64});
  EXPECT_EQ(resolve("X:T -> Y...:T", {kFloat}, 3), std::vector(3, kFloat));
}

TEST(Signature, AVariableBindsOnce) {
  EXPECT_FAILS("'B' has elements of type double, but must have: float",
               resolve("A:T, B:T -> C:T", {kFloat, kDouble}));
  EXPECT_FAILS("'X' has elements of type int64", resolve("X:T -> Y:T", {kInt64}));
  EXPECT_FAILS("must have: int64", resolve("X:int64 -> Y:T", {kFloat}));
}

TEST(Signature, Arity) {
  EXPECT_EQ(resolve("A?:T, B:T, C?:T -> Y:T", {{}, kFloat}), std::vector{kFloat});
  EXPECT_EQ(resolve("X?...:T -> Y:int64", {}), std::vector{kInt64});
  EXPECT_FAILS("input 1 ('B') is required", resolve("A:T, B:T -> Y:T", {kFloat}));
  EXPECT_FAILS("input 0 ('X') is required", resolve("X...:T -> Y:T", {}));
  EXPECT_FAILS("input 1 ('X') is required", resolve("X?...:T -> Y:T", {kFloat, {}, kFloat}));
  EXPECT_FAILS("2 inputs, but takes at most 1", resolve("X:T -> Y:T", {kFloat, kFloat}));
  EXPECT_FAILS("2 outputs, but gives at most 1", resolve("X:T -> Y:T", {kFloat}, 2));
}

TEST(Signature, Containers) {
  constexpr Type kSequence = {.element = DType::kFloat32, .sequence = true};
  constexpr Type kMap = {.element = DType::kFloat32, .key = DType::kString};
  constexpr Type kMaps = {DType::kFloat32, DType::kString, true};
  constexpr Type kOptional = {.element = DType::kFloat32, .optional = true};
  EXPECT_EQ(resolve("S:seq(T) -> Y:T", {kSequence}), std::vector{kFloat});
  EXPECT_EQ(resolve("M:map(K,T) -> Y:seq(map(K,T))", {kMap}), std::vector{kMaps});
  EXPECT_EQ(resolve("X:T -> Y:map(K,T)", {kFloat}), std::vector{Type{}});
  EXPECT_EQ(resolve("X...:any -> Y:any", {kMap, kOptional}), std::vector{Type{}});
  EXPECT_FAILS("must be a sequence", resolve("S:seq(T) -> Y:T", {kFloat}));
  EXPECT_FAILS("must be a tensor", resolve("X:T -> Y:T", {kOptional}));
}

TEST(Signature, ChecksAttributesAndChosenOutputTypes) {
  const OperatorDef definition = {
      .signature = "-> Y:T", .types = {{{"T", kFloatTypes}}}, .attributes = "axis:int, body:graph"};
  const Signature signature(definition);
  EXPECT_NO_THROW(signature.check_attribute("body", "graph"));
  EXPECT_NO_THROW(signature.check_attribute("consumed_inputs", "ints"));
  EXPECT_FAILS("must be of kind int, not ints", signature.check_attribute("axis", "ints"));
  EXPECT_FAILS("'axes' is unknown; the operator takes: axis:int",
               signature.check_attribute("axes", "ints"));
  EXPECT_NO_THROW(signature.check_output_type(0, kDouble));
  EXPECT_FAILS("output 'Y'", signature.check_output_type(0, kInt64));
}

TEST(Signature, MalformedTextIsAnInternalError) {
  EXPECT_FAILS_AS(kInternal, "no '->'", resolve("X:T", {}));
  EXPECT_FAILS_AS(kInternal, "name:type", resolve("X, W:T -> Y:T", {}));
  EXPECT_FAILS_AS(kInternal, "unknown type 'U'", resolve("X:U -> Y:T", {}));
  EXPECT_FAILS_AS(kInternal, "unknown type", resolve("X: -> Y:T", {}));
}

}  // namespace
}  // namespace sard
