#include "vulkan/regions/region_frame.h"

#include "vulkan/device/device_tensor.h"

namespace sard::vulkan {
namespace {

constexpr size_t kMostRecordings = 8;

}  // namespace

bool RegionFrame::run(std::span<Value* const> inputs, const Deliveries& deliveries,
                      std::span<Value* const> results) {
  Recording& recording = recording_for(inputs, deliveries);
  Plan& plan = *recording.plan;
  if (!plan.fits) return false;
  const std::vector<SharedBuffer> external_buffers = settle_places(plan, inputs);
  std::vector<uint64_t> serials = {arena_->serial, upload_->serial, download_->serial};
  for (const Plan::ExternalBuffer& buffer : plan.external_buffers)
    serials.insert(serials.end(),
                   {buffer.place.buffer->serial, static_cast<uint64_t>(buffer.place.offset)});
  if (serials != recording.serials) {
    record(plan, *recording.commands);
    recording.serials = std::move(serials);
  }

  fill_inbox(plan, inputs);
  for (const int64_t offset : plan.status_offsets) download_->mapped[offset] = 0;
  recording.commands->run();
  counters_.submissions += recording.commands->submission_count();
  counters_.dispatches += std::ssize(plan.dispatches);
  counters_.barriers += recording.commands->barrier_count();
  for (const int64_t offset : plan.status_offsets) {
    if (download_->mapped[offset] != 0) return false;
  }
  for (size_t index = 0; index < results.size(); ++index) {
    const Plan::Result& result = plan.results[index];
    const std::optional<size_t> input = result.external_buffer
                                            ? plan.external_buffers[*result.external_buffer].input
                                            : std::nullopt;
    const bool is_cache = input && plan.residences[*input] == Plan::Residence::kCache;
    *results[index] = is_cache ? *inputs[*input] : collect(result, external_buffers);
  }
  return true;
}

RegionFrame::Recording& RegionFrame::recording_for(std::span<Value* const> inputs,
                                                   const Deliveries& deliveries) {
  auto match = std::ranges::find_if(recordings_, [&](const Recording& recording) {
    return recording.plan->serves(program_, inputs, deliveries);
  });
  if (match == recordings_.end()) {
    if (recordings_.size() < kMostRecordings)
      recordings_.push_back({.commands = std::make_unique<Commands>(device_)});
    match = std::prev(recordings_.end());
    match->serials.clear();
    match->plan = std::make_unique<Plan>(program_, device_, inputs, deliveries);
    device_.pipelines().save();
  }
  recordings_.splice(recordings_.begin(), recordings_, match);
  return recordings_.front();
}

void RegionFrame::grow(SharedBuffer& buffer, Memory kind, int64_t words) {
  if (buffer && buffer->words >= words) return;
  // Room to spare keeps a sequence that grows token by token from moving the buffer each time.
  const int64_t spare = buffer ? std::min(words / 8, device_.limits().allocation_words - words) : 0;
  buffer.reset();
  buffer = device_.memory().take(kind, words + std::max<int64_t>(spare, 0));
}

std::vector<SharedBuffer> RegionFrame::settle_places(Plan& plan, std::span<Value* const> inputs) {
  grow(arena_, Memory::kDevice, checked_add(plan.arena_words, plan.inbox_words));
  grow(upload_, Memory::kUpload, plan.inbox_words);
  grow(download_, Memory::kDownload, plan.outbox_words);
  plan.arena = {arena_.get()};
  plan.inbox = {arena_.get(), plan.arena_words};
  plan.outbox = {download_.get()};
  std::vector<SharedBuffer> buffers;
  for (Plan::ExternalBuffer& external_buffer : plan.external_buffers) {
    const DeviceTensor* given =
        external_buffer.input ? &DeviceTensor::of(*inputs[*external_buffer.input]) : nullptr;
    buffers.push_back(given != nullptr
                          ? given->buffer_on(device_)
                          : device_.memory().take(Memory::kDevice, external_buffer.words));
    external_buffer.place = {buffers.back().get(), given != nullptr ? given->offset() : 0};
  }
  return buffers;
}

void RegionFrame::record(const Plan& plan, Commands& commands) {
  const Place staged = {upload_.get()};
  commands.begin(plan.dispatches.size());
  if (plan.is_timed)
    commands.start_stopwatch(1 + plan.dispatches.size() + plan.final_copies.size(),
                             program_.target.tuning->trial);
  if (!plan.arrivals.empty())
    commands.copy({&staged, 0, plan.inbox_words}, {&plan.inbox, 0, plan.inbox_words});
  for (const Dispatch& dispatch : plan.dispatches) commands.dispatch(dispatch, plan.filler);
  for (const auto& [from, to] : plan.final_copies) commands.copy(from, to);
  commands.end();
  ++counters_.recordings;
}

void RegionFrame::fill_inbox(const Plan& plan, std::span<Value* const> inputs) {
  for (const Plan::Arrival& arrival : plan.arrivals) {
    const Tensor& tensor = arrival.input ? inputs[*arrival.input]->tensor() : arrival.table;
    write_words(tensor, upload_->mapped + arrival.offset);
    counters_.uploads += arrival.input ? 1 : 0;
    counters_.uploaded_bytes += word_count(tensor) * kWordBytes;
  }
}

Value RegionFrame::collect(const Plan::Result& result,
                           std::span<const SharedBuffer> external_buffers) {
  const Tensor& tensor = result.tensor;
  if (result.external_buffer)
    return DeviceTensor::make(device_, external_buffers[*result.external_buffer], tensor);
  if (!result.outbox_offset) return tensor;
  counters_.downloads += tensor.size() > 0 ? 1 : 0;
  counters_.downloaded_bytes += word_count(tensor) * kWordBytes;
  return read_words(download_->mapped + *result.outbox_offset, tensor.type(), tensor.shape());
}

}  // namespace sard::vulkan
