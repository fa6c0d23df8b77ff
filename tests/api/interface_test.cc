// sard.h, and sard.hpp over it.
#include <random>
#include <thread>

#include "test_models.h"

namespace sard::testing {
namespace {

using Floats = std::vector<float>;

TestModel sum_model() {
  return {{{"x", SARD_FLOAT, {-1}}, {"y", SARD_FLOAT, {-1}}},
          {{"Neg", {"y"}, {"negated"}, {}, ""}, {"Sub", {"x", "negated"}, {"sum"}, {}, ""}},
          {{"sum", SARD_FLOAT, {-1}}}};
}

TEST(Session, RunsByNameAndInOrder) {
  const Session session = sum_model().load();
  const Floats x = {1, 2};
  EXPECT_EQ(elements<float>(
                session.run({{"y", tensor<float>({10, 20})}, {"x", Value::borrow({2}, x)}})[0]),
            (Floats{11, 22}));
  const Value inputs[] = {tensor<float>({1}), tensor<float>({2})};
  EXPECT_EQ(elements<float>(session.run(inputs)[0]), Floats{3});
}

TEST(Session, DescribesItsPorts) {
  const Session session = sum_model().load(Options().set_threads(3).add_output("negated"));
  EXPECT_EQ(session.threads(), 3);
  ASSERT_EQ(session.outputs().size(), 2U);
  EXPECT_EQ(session.output_index("negated"), 1U);
  const Port& y = session.inputs()[1];
  EXPECT_EQ(y.name, "y");
  EXPECT_EQ(y.type_text, "tensor(float)");
  EXPECT_EQ(y.element_type, SARD_FLOAT);
  EXPECT_EQ(y.shape->at(0).size, -1);
  EXPECT_EQ(y.shape->at(0).name, "n");
}

TEST(Session, OutputsOutliveTheSessionAndTheInputs) {
  std::vector<Value> results;
  {
    const Floats x = {1, 2};
    results =
        TestModel{{{"x", SARD_FLOAT}}, {}, {{"x"}}}.load().run({{"x", Value::borrow({2}, x)}});
    EXPECT_NE(results[0].elements<float>().data(), x.data());
  }
  EXPECT_EQ(elements<float>(results[0]), (Floats{1, 2}));
}

TEST(Session, ServesManyThreadsThatKeepTheirOwnErrors) {
  const Session session = sum_model().load();
  std::vector<std::jthread> threads;
  for (int size = 1; size <= 4; ++size) {
    threads.emplace_back([&session, size] {
      const Value x = tensor(Floats(size, static_cast<float>(size)));
      for (int round = 0; round < 200; ++round) {
        EXPECT_EQ(elements<float>(session.run({{"x", x}, {"y", x}})[0]), Floats(size, 2.0F * size));
        const std::string name = "thread" + std::to_string(size);
        EXPECT_FAILS(session.input_index(name), SARD_INVALID_ARGUMENT, name);
      }
    });
  }
}

TEST(Session, AFailedRunGivesNoHandles) {
  const Session session = sum_model().load();
  const Value x = tensor<float>({1});
  const SardValue* inputs[] = {x.handle(), x.handle(), x.handle()};
  auto* output = const_cast<SardValue*>(x.handle());
  const auto run = [&](size_t input_count, size_t output_count) {
    check(sard_session_run(session.handle(), nullptr, inputs, input_count, &output, output_count));
  };
  EXPECT_FAILS(run(1, 1), SARD_INVALID_ARGUMENT, "missing input 'y'");
  EXPECT_EQ(output, nullptr);
  EXPECT_FAILS(run(3, 1), SARD_INVALID_ARGUMENT, "2 inputs, but 3 were given");
  EXPECT_FAILS(run(2, 0), SARD_INVALID_ARGUMENT, "room for 0");
}

TEST(Session, FixesADimensionByName) {
  const Session session = sum_model().load(Options().fix_dim("n", 2).fix_dim("other", 5));
  EXPECT_EQ(session.inputs()[1].shape->at(0).size, 2);
  EXPECT_EQ(session.outputs()[0].shape->at(0).size, 2);
  const Value one = tensor<float>({1});
  EXPECT_FAILS(session.run({{"x", one}, {"y", one}}), SARD_INVALID_ARGUMENT, "expected float[2]");
  EXPECT_FAILS(Options().fix_dim("n", -1), SARD_INVALID_ARGUMENT, "0 or more");
  EXPECT_FAILS(Options().fix_dim("", 1), SARD_INVALID_ARGUMENT, "needs a name");
}

TEST(Session, RunsAgainAfterItWasStopped) {
  const Session session = sum_model().load();
  const Value x = tensor<float>({1});
  RunOptions options;
  options.set_timeout(1000).set_terminate(true);
  EXPECT_FAILS(session.run({{"x", x}, {"y", x}}, &options), SARD_STOPPED, "`terminate`");
  options.set_terminate(false);
  EXPECT_EQ(elements<float>(session.run({{"x", x}, {"y", x}}, &options)[0]), Floats{2});
  EXPECT_FAILS(options.set_timeout(-1), SARD_INVALID_ARGUMENT, "timeout");
  EXPECT_FAILS(check(sard_run_options_set_terminate(nullptr, 1)), SARD_INVALID_ARGUMENT, "NULL");
}

TEST(Handles, NullIsAnErrorOrEmpty) {
  SardSession* session = nullptr;
  EXPECT_FAILS(check(sard_session_load(nullptr, nullptr, &session)), SARD_INVALID_ARGUMENT,
               "`path`");
  EXPECT_FAILS(check(sard_session_load("absent.onnx", nullptr, &session)), SARD_FILE_ERROR,
               "absent.onnx");
  EXPECT_FAILS(check(sard_session_load_bytes(nullptr, 0, nullptr, &session)), SARD_INVALID_MODEL,
               "empty");
  EXPECT_FAILS(check(sard_session_run(nullptr, nullptr, nullptr, 0, nullptr, 0)),
               SARD_INVALID_ARGUMENT, "`session`");
  EXPECT_FAILS(check(sard_options_set_threads(nullptr, 1)), SARD_INVALID_ARGUMENT, "`options`");
  EXPECT_FAILS(check(sard_options_create(nullptr)), SARD_INVALID_ARGUMENT, "NULL");
  EXPECT_FAILS(Options().set_optimization(9), SARD_INVALID_ARGUMENT, "not an optimization level");
  EXPECT_FAILS(Options().set_precision(4), SARD_INVALID_ARGUMENT, "not a precision");
  EXPECT_EQ(sard_model_input(sard_session_info(nullptr), 0), nullptr);
  EXPECT_EQ(sard_tensor_data(nullptr), nullptr);
  EXPECT_EQ(sard_sequence_item(nullptr, 0), nullptr);
  EXPECT_EQ(sard_port_rank(nullptr), -1);
  EXPECT_EQ(sard_operator_name(sard_operator_count()), nullptr);
  sard_session_release(nullptr);
  sard_value_release(nullptr);
}

TEST(Value, BorrowingDoesNotCopy) {
  const Floats x = {1, 2, 3, 4};
  const Value borrowed = Value::borrow({2, 2}, x);
  EXPECT_EQ(borrowed.elements<float>().data(), x.data());
  EXPECT_EQ(dims(borrowed), (std::vector<int64_t>{2, 2}));
}

TEST(Value, RefusesWhatIsNotATensor) {
  const Floats x = {1, 2, 3, 4};
  const char* unaligned = reinterpret_cast<const char*>(x.data()) + 1;
  EXPECT_FAILS(Value::borrow({3}, x), SARD_INVALID_ARGUMENT, "3 elements, not 4");
  EXPECT_FAILS(Value::borrow(SARD_FLOAT, {1}, unaligned), SARD_INVALID_ARGUMENT, "aligned");
  EXPECT_FAILS(Value::borrow(SARD_FLOAT, {1}, nullptr), SARD_INVALID_ARGUMENT, "`data`");
  EXPECT_FAILS(Value::borrow(SARD_STRING, {1}, x.data()), SARD_INVALID_ARGUMENT, "strings");
  EXPECT_FAILS(Value::zeros(99, {1}), SARD_INVALID_ARGUMENT, "not an element type");
  EXPECT_FAILS(Value::zeros(SARD_FLOAT, {-1}), SARD_INVALID_ARGUMENT, "negative");
  EXPECT_FAILS(Value::zeros(SARD_FLOAT, {INT64_MAX, 2}), SARD_INVALID_ARGUMENT, "overflow");
  EXPECT_FAILS(tensor<float>({1}).elements<double>(), SARD_INVALID_ARGUMENT,
               "not a tensor of double");
}

TEST(Value, Strings) {
  const std::vector<std::string> texts = {"", std::string("a\0b", 3)};
  Value value = Value::strings({2}, texts);
  EXPECT_EQ(value.string(1), texts[1]);
  EXPECT_FAILS(value.set_string(2, "c"), SARD_INVALID_ARGUMENT, "no string at index 2");
  EXPECT_FAILS(Value::converted(value, SARD_FLOAT), SARD_UNSUPPORTED, "string");
}

TEST(Value, Converts) {
  const Value halves = Value::converted(tensor<float>({1.5F, -2}), SARD_FLOAT16);
  EXPECT_EQ(halves.bytes().size(), 4U);
  EXPECT_EQ(elements<int32_t>(Value::converted(halves, SARD_INT32)), (std::vector<int32_t>{1, -2}));
}

TEST(Value, SequencesMapsAndNone) {
  const Value items[] = {Value::map(tensor<int64_t>({7}), tensor<float>({0.5F}))};
  const Value sequence = Value::sequence(items);
  ASSERT_EQ(sequence.item_count(), 1U);
  EXPECT_EQ(elements<int64_t>(sequence.item(0).map_keys()), std::vector<int64_t>{7});
  EXPECT_EQ(elements<float>(sequence.item(0).map_values()), Floats{0.5F});
  EXPECT_EQ(Value::none().kind(), SARD_NONE);
  EXPECT_FAILS(Value::sequence({&sequence, 1}), SARD_INVALID_ARGUMENT, "item 0");
  EXPECT_FAILS(Value::map(tensor<int64_t>({1, 2}), tensor<float>({1})), SARD_INVALID_ARGUMENT,
               "keys");
}

TEST(Value, ASequenceComesOutOfAModel) {
  const TestModel model = {
      {{"x", SARD_FLOAT}}, {{"SequenceConstruct", {"x", "x"}, {"s"}, {}, ""}}, {{"s"}}};
  const std::vector<Value> results = model.load().run({{"x", tensor<float>({4})}});
  ASSERT_EQ(results[0].item_count(), 2U);
  EXPECT_EQ(elements<float>(results[0].item(1)), Floats{4});
  EXPECT_FAILS(results[0].write("unwritten.pb"), SARD_INVALID_ARGUMENT, "needs a port");
  EXPECT_FAILS(results[0].write("unwritten.npy"), SARD_INVALID_ARGUMENT, "use .pb");
}

TEST(Value, GoesThroughFiles) {
  for (const char* format : {".npy", ".pb"}) {
    const std::string path =
        ::testing::TempDir() + "sard_" + std::to_string(std::random_device()()) + format;
    tensor<float>({1, 2}).write(path);
    EXPECT_EQ(elements<float>(Value::read(path)), (Floats{1, 2}));
    std::filesystem::remove(path);
  }
}

}  // namespace
}  // namespace sard::testing
