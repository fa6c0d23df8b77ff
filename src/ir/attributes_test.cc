#include "ir/attributes.h"

#include "base/testing.h"

namespace sard {
namespace {

Attributes example_attributes() {
  return {
      {"axis", int64_t{-1}}, {"alpha", 0.5F}, {"mode", std::string("edge")}, {"pads", Ints{1, 2}}};
}

TEST(Attributes, GiveValuesOrFallbacks) {
  const Attributes attributes = example_attributes();
  EXPECT_EQ(attributes.get_int("axis", 3), -1);
  EXPECT_EQ(attributes.get_int("group", 3), 3);
  EXPECT_TRUE(attributes.get_flag("axis"));
  EXPECT_EQ(attributes.get_float("alpha"), 0.5F);
  EXPECT_EQ(attributes.get_string("locale", "C"), "C");
  EXPECT_EQ(attributes.get_dtype("to", DType::kBool), DType::kBool);
  EXPECT_EQ(attributes.get_ints("pads"), (Ints{1, 2}));
  EXPECT_TRUE(attributes.get_floats("scales").empty());
}

TEST(Attributes, NameWhatIsMissingOrOfAnotherKind) {
  const Attributes attributes = example_attributes();
  EXPECT_FAILS("'group' is required", attributes.get_int("group"));
  EXPECT_FAILS("'value' is required", attributes.get_tensor("value"));
  EXPECT_FAILS("'alpha' must be of kind int, not float", attributes.get_int("alpha", 1));
  EXPECT_FAILS("kind floats, not ints", attributes.get_floats("pads"));
  EXPECT_FAILS("-1 is not an element type", attributes.get_dtype("axis"));
}

TEST(Attributes, Choices) {
  const Attributes attributes = example_attributes();
  EXPECT_EQ(attributes.get_choice<int>("mode", {"constant", "edge"}), 1);
  EXPECT_EQ(attributes.get_choice<int>("order", {"first", "last"}), 0);
  EXPECT_FAILS("is 'edge', but must be one of: a, b",
               attributes.get_choice<int>("mode", {"a", "b"}));
}

TEST(Attributes, EditsLeaveCopiesAlone) {
  const Attributes original = example_attributes();
  Attributes edited = original;
  edited.set("axis", 2.0F);
  edited.erase("pads");
  edited.erase("absent");
  EXPECT_EQ(edited.get_float("axis"), 2);
  EXPECT_FALSE(edited.has("pads"));
  EXPECT_EQ(original.get_int("axis"), -1);
  EXPECT_TRUE(original.has("pads"));
}

}  // namespace
}  // namespace sard
