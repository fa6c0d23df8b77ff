#include "onnx/proto.h"

#include <algorithm>

#include "base/checked.h"
#include "onnx/tensor_writer.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

void require_protobuf(FunctionRef<void()> parse) {
  SARD_REQUIRE(parse_protobuf(parse) == ParseResult::kParsed, ErrorCode::kInvalidModel,
               "the file is corrupt: a part of it does not parse; download or export it again");
}

void for_each_entry(std::string_view run, FunctionRef<void(Message&)> take) {
  require_protobuf([&] {
    for (Message message(run); message.next();) take(message);
  });
}

}  // namespace

Proto::Proto(std::string_view bytes, const std::shared_ptr<const std::string>& owner) {
  require_protobuf([&] {
    const char* start = bytes.data();
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      const uint32_t field = reader.tag();
      reader.skip();
      if (runs_.empty() || runs_.back().field != field)
        runs_.push_back({field, {start, start}, owner});
      start = reader.data().data();
      runs_.back().bytes = {runs_.back().bytes.data(), start};
    }
  });
}

Proto Proto::owning(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return Proto(*owner, owner);
}

bool Proto::has(uint32_t field) const { return std::ranges::count(runs_, field, &Run::field) > 0; }

bool Proto::has_only(std::initializer_list<uint32_t> fields) const {
  return std::ranges::all_of(runs_,
                             [&](const Run& run) { return std::ranges::count(fields, run.field); });
}

std::string_view Proto::text(uint32_t field) const {
  std::string_view last;
  for (const Run& run : runs_) {
    if (run.field == field)
      for_each_entry(run.bytes, [&](Message& entry) { last = entry.bytes(); });
  }
  return last;
}

int64_t Proto::integer(uint32_t field) const {
  const std::vector<int64_t> all = integers(field);
  return all.empty() ? 0 : all.back();
}

Proto Proto::message(uint32_t field) const {
  std::vector<Proto> all = messages(field);
  return all.empty() ? Proto() : std::move(all.back());
}

std::vector<std::string> Proto::texts(uint32_t field) const {
  std::vector<std::string> all;
  for (const Run& run : runs_) {
    if (run.field == field)
      for_each_entry(run.bytes, [&](Message& entry) { entry.append_to(all); });
  }
  return all;
}

std::vector<int64_t> Proto::integers(uint32_t field) const {
  std::vector<int64_t> all;
  for (const Run& run : runs_) {
    if (run.field == field)
      for_each_entry(run.bytes, [&](Message& entry) { entry.append_to(all); });
  }
  return all;
}

std::vector<Proto> Proto::messages(uint32_t field) const {
  std::vector<Proto> all;
  for (const Run& run : runs_) {
    if (run.field != field) continue;
    if (run.nested) {
      all.push_back(*run.nested);
    } else {
      for_each_entry(run.bytes,
                     [&](Message& entry) { all.emplace_back(entry.bytes(), run.owner); });
    }
  }
  return all;
}

void Proto::erase(uint32_t field) {
  std::erase_if(runs_, [&](const Run& run) { return run.field == field; });
}

std::vector<std::string> Proto::take_texts(uint32_t field) {
  std::vector<std::string> all = texts(field);
  erase(field);
  return all;
}

std::vector<Proto> Proto::take_messages(uint32_t field) {
  std::vector<Proto> all = messages(field);
  erase(field);
  return all;
}

Proto::Run& Proto::add_run(uint32_t field, std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return runs_.emplace_back(Run{field, *owner, owner});
}

void Proto::add(uint32_t field, std::string_view text) {
  std::string bytes;
  Writer out(bytes);
  write_text(out, field, text);
  add_run(field, std::move(bytes));
}

void Proto::add(uint32_t field, int64_t integer) {
  std::string bytes;
  Writer(bytes).add_int64(field, integer);
  add_run(field, std::move(bytes));
}

void Proto::add(uint32_t field, Proto message) {
  const int64_t length = message.size();
  const auto wire_type = static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited);
  std::string header;
  protozero::add_varint_to_buffer(&header, field << 3 | wire_type);
  protozero::add_varint_to_buffer(&header, length);
  Run& run = add_run(field, std::move(header));
  run.nested = std::make_shared<const Proto>(std::move(message));
  run.nested_size = length;
}

void Proto::edit_messages(uint32_t field, FunctionRef<void(Proto&)> edit) {
  for (Proto& message : take_messages(field)) {
    edit(message);
    add(field, std::move(message));
  }
}

int64_t Proto::size() const {
  int64_t total = 0;
  for (const Run& run : runs_) total = checked_add(total, std::ssize(run.bytes) + run.nested_size);
  return total;
}

void Proto::write(FunctionRef<void(std::string_view)> sink) const {
  std::vector<const Run*> order(runs_.size());
  std::ranges::transform(runs_, order.begin(), [](const Run& run) { return &run; });
  std::ranges::stable_sort(order, {}, &Run::field);
  for (const Run* run : order) {
    sink(run->bytes);
    if (run->nested) run->nested->write(sink);
  }
}

std::string Proto::encoded() const {
  std::string bytes;
  bytes.reserve(size());
  write([&](std::string_view piece) { bytes += piece; });
  return bytes;
}

}  // namespace sard::onnx
