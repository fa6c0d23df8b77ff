// Runs on a binding, through C and C++: what they allocate, and what they refuse.
#include "../api/custom_op_testing.h"
#include "counted_heap.h"

namespace sard::testing {
namespace {

constexpr int64_t kBoundLength = 1000;

// square = x * x, sum = square + x, row = sum as a matrix, and negative = -z
TestModel headed_model() {
  return {{{"x", SARD_FLOAT, {-1}}, {"z", SARD_FLOAT, {-1}}},
          {{"Mul", {"x", "x"}, {"square"}, {}, ""},
           {"Add", {"square", "x"}, {"sum"}, {}, ""},
           {"Flatten", {"sum"}, {"row"}, {{"axis", int64_t{0}}}, ""},
           {"Neg", {"z"}, {"negative"}, {}, ""}},
          {{"square"}, {"row"}, {"negative"}}};
}

// A copy needs a source, and so an allocation: the arena holds no output that is asked for.
int64_t allocations_of_warm_runs(const Session& session, Binding& binding) {
  session.run(binding);
  const int64_t before = allocations_so_far();
  for (int run = 0; run < 40; ++run) session.run(binding);
  return allocations_so_far() - before;
}

TEST(BoundRuns, SeparateOutputsTakeNoAllocation) {
  const Session session = headed_model().load();
  const Value x = tensor(Floats(kBoundLength, 3));
  Binding binding(session);
  binding.input("x", x).output("row", Value::zeros(SARD_FLOAT, {1, kBoundLength}));
  EXPECT_EQ(allocations_of_warm_runs(session, binding), 0);
  EXPECT_EQ(elements<float>(binding.result("row")), Floats(kBoundLength, 12));

  binding.input("z", x)
      .output("square", Value::zeros(SARD_FLOAT, {kBoundLength}))
      .output("negative", Value::zeros(SARD_FLOAT, {kBoundLength}));
  EXPECT_EQ(allocations_of_warm_runs(session, binding), 0);
  EXPECT_EQ(elements<float>(binding.result("square")), Floats(kBoundLength, 9));
  EXPECT_EQ(elements<float>(binding.result("negative")), Floats(kBoundLength, -3));

  binding.output("negative");
  EXPECT_GE(allocations_of_warm_runs(session, binding), 40);
  EXPECT_EQ(elements<float>(binding.result("negative")), Floats(kBoundLength, -3));
}

TEST(BoundRuns, AnOperatorWritesStraightIntoTheMemory) {
  static const void* written = nullptr;
  SardOp op = unary([](SardKernel* k) {
    const SardView* x = sard_input(k, 0);
    written = sard_output(k, 0, x->dims, x->rank);
    return SardStatus{SARD_OK};
  });
  op.shape = same_dims;
  const TestModel model = {{{"x", SARD_FLOAT}}, {{"Op", {"x"}, {"y"}}}, {{"y"}}};
  const Session session = model.load(with({op}));
  const Value y = tensor(Floats(4));
  session.run(Binding(session).input("x", tensor(Floats(4))).output("y", y));
  EXPECT_EQ(written, y.bytes().data());
}

TEST(BoundRuns, AnOperatorThatIsSafeInPlaceUpdatesItsInputWithoutAnAllocation) {
  const Session session = headed_model().load();
  const Value state = tensor(Floats(kBoundLength, 3));
  Binding binding(session);
  binding.input("z", state).output("negative", state);
  EXPECT_EQ(allocations_of_warm_runs(session, binding), 0);
  EXPECT_EQ(elements<float>(state), Floats(kBoundLength, -3));  // negated 41 times
}

TEST(BoundRuns, AnOverwritableInputTakesTheArenasPlace) {
  const TestModel model = {{{"x", SARD_FLOAT, {-1}}},
                           {{"Neg", {"x"}, {"t"}, {}, ""}, {"ReduceMax", {"t"}, {"y"}, {}, ""}},
                           {{"y"}}};
  const Session session = model.load(Options().set_memory_limit(100'000));
  const Value x = tensor(Floats(100'000, 2));
  Binding binding(session);
  EXPECT_FAILS(session.run(binding.input("x", x).output("y")), SARD_OUT_OF_MEMORY, "limit");
  session.run(binding.overwritable_input("x", x));
  EXPECT_EQ(elements<float>(binding.result("y")), Floats{-2});
}

TEST(BoundRuns, MistakesInCAreRefused) {
  const Session session = headed_model().load();
  const Value x = tensor(Floats(2));
  const Value none = Value::none();
  const auto run = [&](SardBoundInput input, SardBoundOutput output) {
    const SardStatus status =
        sard_session_run_bound(session.handle(), nullptr, &input, 1, &output, 1);
    EXPECT_EQ(Value(output.result).handle() != nullptr, status == SARD_OK);
    check(status);
  };
  const SardBoundInput given = {0, x.handle()};
  run(given, {0});
  EXPECT_FAILS(run(given, {2}), SARD_INVALID_ARGUMENT, "missing input 'z'");
  EXPECT_FAILS(run(given, {3}), SARD_INVALID_ARGUMENT, "the model has 3");
  EXPECT_FAILS(run({2, x.handle()}, {0}), SARD_INVALID_ARGUMENT, "the model has 2");
  EXPECT_FAILS(run({0, x.handle(), 2}, {0}), SARD_INVALID_ARGUMENT, "unknown flags");
  EXPECT_FAILS(run(given, {0, nullptr, 2}), SARD_INVALID_ARGUMENT, "unknown flags");
  EXPECT_FAILS(run(given, {0, none.handle()}), SARD_INVALID_ARGUMENT, "must be a tensor");
  EXPECT_FAILS(run(given, {1, x.handle()}), SARD_INVALID_ARGUMENT, "cannot take");
  EXPECT_FAILS(run(given, {0, nullptr, SARD_OUTPUT_ON_DEVICE}), SARD_INVALID_ARGUMENT, "the CPU");
  EXPECT_EQ(sard_session_run_bound(session.handle(), nullptr, &given, 1, nullptr, 1),
            SARD_INVALID_ARGUMENT);
}

TEST(BoundRuns, ABindingServesItsOwnSession) {
  const Session session = headed_model().load();
  Binding binding(session);
  EXPECT_FAILS(headed_model().load().run(binding), SARD_INVALID_ARGUMENT, "another session");
  EXPECT_FAILS(binding.output("row").result("row"), SARD_INVALID_ARGUMENT, "has no value");
}

}  // namespace
}  // namespace sard::testing
