#include "vulkan/device/commands.h"

#include "base/run_limits.h"
#include "vulkan/device/device.h"

namespace sard::vulkan {
namespace {

constexpr VkPipelineStageFlags kWorkStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kWorkWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kWorkAccesses =
    kWorkWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

// Bounds the search for conflicts, at the price of a rare needless barrier.
constexpr size_t kMostInFlight = 1024;

VkDeviceSize bytes_of(int64_t words) { return static_cast<VkDeviceSize>(words * kWordBytes); }

// A box of at least this many workgroups, with few to spare.
std::array<uint32_t, 3> group_box(int64_t groups, const std::array<uint32_t, 3>& limits) {
  const int64_t layers = ceil_div(ceil_div(groups, limits[0]), limits[1]);
  const int64_t rows = ceil_div(ceil_div(groups, layers), limits[0]);
  return {static_cast<uint32_t>(ceil_div(groups, rows * layers)), static_cast<uint32_t>(rows),
          static_cast<uint32_t>(layers)};
}

}  // namespace

Commands::Commands(Device& device) : device_(device) {
  try {
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = device.physical().queue_family};
    device.check(vkCreateCommandPool(device.handle(), &pool, nullptr, &pool_),
                 "make a command pool");
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    device.check(vkCreateFence(device.handle(), &fence, nullptr, &fence_), "make a fence");
  } catch (const Error&) {
    release();
    throw;
  }
}

Commands::~Commands() {
  if (is_original_process()) release();
}

void Commands::release() {
  vkDestroyFence(device_.handle(), fence_, nullptr);
  vkDestroyCommandPool(device_.handle(), pool_, nullptr);
  vkDestroyDescriptorPool(device_.handle(), set_pool_, nullptr);
}

void Commands::reserve_sets(size_t count) {
  if (count <= sets_.size()) return;
  sets_.clear();
  vkDestroyDescriptorPool(device_.handle(), std::exchange(set_pool_, VK_NULL_HANDLE), nullptr);
  const auto sets = static_cast<uint32_t>(count);
  const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * kMaxBindings};
  const VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                           .maxSets = sets,
                                           .poolSizeCount = 1,
                                           .pPoolSizes = &size};
  device_.check(vkCreateDescriptorPool(device_.handle(), &pool, nullptr, &set_pool_),
                "make a descriptor pool");
  const std::vector<VkDescriptorSetLayout> layouts(count, device_.pipelines().set_layout());
  const VkDescriptorSetAllocateInfo request = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
      .descriptorPool = set_pool_,
      .descriptorSetCount = sets,
      .pSetLayouts = layouts.data()};
  std::vector<VkDescriptorSet> made(count);
  device_.check(vkAllocateDescriptorSets(device_.handle(), &request, made.data()),
                "make descriptor sets");
  sets_ = std::move(made);
}

void Commands::begin(size_t dispatch_count) {
  device_.check(vkResetCommandPool(device_.handle(), pool_, 0), "reset a command pool");
  stopwatch_.reset();
  reserve_sets(dispatch_count);
  next_set_ = 0;
  submission_count_ = 0;
  barrier_count_ = 0;
  begin_submission();
}

void Commands::begin_submission() {
  if (submission_count_ == buffers_.size()) {
    const VkCommandBufferAllocateInfo buffer = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = pool_,
        .commandBufferCount = 1};
    device_.check(vkAllocateCommandBuffers(device_.handle(), &buffer, &commands_),
                  "make a command buffer");
    buffers_.push_back(commands_);
  }
  commands_ = buffers_[submission_count_++];
  const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  device_.check(vkBeginCommandBuffer(commands_, &info), "record commands");
  bound_ = VK_NULL_HANDLE;
  work_ = 0;
  barrier(kWorkStages, kWorkAccesses);  // against what earlier submissions wrote
}

void Commands::end() {
  barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  device_.check(vkEndCommandBuffer(commands_), "record commands");
}

void Commands::run() {
  const RunLimits* limits = RunLimits::current();
  for (size_t index = 0; index < submission_count_; ++index) {
    if (index > 0 && limits != nullptr) limits->check();
    device_.run(buffers_[index], fence_);
  }
  if (stopwatch_) stopwatch_->report();
}

Commands::Access Commands::access(Span span, bool writes) {
  const int64_t begin = span.place->offset + span.offset;
  return {span.place->buffer->handle, begin, begin + span.size, writes};
}

void Commands::barrier(VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier info = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, kWorkWrites, accesses};
  vkCmdPipelineBarrier(commands_, kWorkStages, stages, 0, 1, &info, 0, nullptr, 0, nullptr);
  in_flight_.clear();
}

void Commands::wait_if_needed(std::span<const Access> accesses) {
  const auto conflicts = [&](const Access& earlier) {
    return std::ranges::any_of(accesses, [&](const Access& later) {
      return (earlier.writes || later.writes) && earlier.buffer == later.buffer &&
             earlier.begin < later.end && later.begin < earlier.end;
    });
  };
  // Commands that overlap would share their time unevenly.
  if (stopwatch_ || in_flight_.size() > kMostInFlight ||
      std::ranges::any_of(in_flight_, conflicts)) {
    barrier(kWorkStages, kWorkAccesses);
    ++barrier_count_;
  }
  in_flight_.insert(in_flight_.end(), accesses.begin(), accesses.end());
}

void Commands::copy(Span from, Span to) {
  if (from.size == 0) return;
  const std::array accesses = {access(from, false), access(to, true)};
  wait_if_needed(accesses);
  const VkBufferCopy region = {bytes_of(accesses[0].begin), bytes_of(accesses[1].begin),
                               bytes_of(from.size)};
  vkCmdCopyBuffer(commands_, accesses[0].buffer, accesses[1].buffer, 1, &region);
  if (stopwatch_) stopwatch_->lap(commands_, fmt::format("transfer of {} bytes", region.size));
}

void Commands::dispatch(const Dispatch& dispatch, Span filler) {
  if (work_ > 0 && work_ + dispatch.work > device_.limits().submission_work) {
    end();
    begin_submission();
  }
  work_ += dispatch.work;
  std::array<Access, kMaxBindings> accesses = {};
  std::array<VkDescriptorBufferInfo, kMaxBindings> buffers = {};
  for (int index = 0; index < kMaxBindings; ++index) {
    const Span span = dispatch.bindings[index].size > 0 ? dispatch.bindings[index] : filler;
    accesses[index] = access(span, index < dispatch.written);
    buffers[index] = {accesses[index].buffer, bytes_of(accesses[index].begin), bytes_of(span.size)};
  }
  wait_if_needed(accesses);
  const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      .dstSet = sets_[next_set_++],
                                      .descriptorCount = kMaxBindings,
                                      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                      .pBufferInfo = buffers.data()};
  vkUpdateDescriptorSets(device_.handle(), 1, &write, 0, nullptr);
  VkPipelineLayout layout = device_.pipelines().layout();
  if (std::exchange(bound_, dispatch.pipeline) != dispatch.pipeline)
    vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline);
  vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &write.dstSet, 0,
                          nullptr);
  vkCmdPushConstants(commands_, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof dispatch.parameters,
                     dispatch.parameters.data());
  const auto [x, y, z] = group_box(dispatch.groups, device_.limits().groups);
  vkCmdDispatch(commands_, x, y, z);
  if (stopwatch_) stopwatch_->lap(commands_, dispatch.label, dispatch.choice);
}

}  // namespace sard::vulkan
