#include "registry/registry.h"

#include "base/testing.h"

namespace sard {
namespace {

constexpr OperatorDef kDefinitions[] = {
    {.name = "Op", .since = 13, .signature = "->"},
    {.name = "Op", .domain = "other", .signature = "->"},
    {.name = "Op", .since = 7, .signature = "->"},
};

Registry example_registry() {
  Registry registry;
  for (const OperatorDef& definition : kDefinitions) registry.add(definition);
  return registry;
}

TEST(Registry, ARowServesUntilTheNextTakesOver) {
  const Registry registry = example_registry();
  EXPECT_EQ(registry.find("", "Op", 6), nullptr);
  EXPECT_EQ(registry.find("", "Op", 7)->definition.since, 7);
  EXPECT_EQ(registry.find("", "Op", 12)->definition.since, 7);
  EXPECT_EQ(registry.find("", "Op", 99)->definition.since, 13);
}

TEST(Registry, DomainsAndNamesMatchExactly) {
  const Registry registry = example_registry();
  EXPECT_EQ(registry.find("other", "Op", 13)->definition.domain, "other");
  EXPECT_EQ(registry.find("third", "Op", 13), nullptr);
  EXPECT_EQ(registry.find("", "op", 13), nullptr);
}

TEST(Registry, ListsRowsInOrder) {
  std::vector<const OperatorDef*> definitions;
  for (const auto& signature : example_registry().all())
    definitions.push_back(&signature->definition);
  EXPECT_EQ(definitions, (std::vector{&kDefinitions[2], &kDefinitions[0], &kDefinitions[1]}));
}

TEST(Registry, RefusesADuplicate) {
  EXPECT_FAILS_AS(kInvalidArgument, "twice for opset 13", example_registry().add(kDefinitions[0]));
}

}  // namespace
}  // namespace sard
