#include "vulkan/device/pipelines.h"

#include <fmt/ranges.h>

#include <cstdlib>
#include <fstream>

#include "base/output_file.h"
#include "vulkan/device/device.h"

namespace sard::vulkan {
namespace {

constexpr VkPipelineShaderStageCreateFlags kFullSubgroups =
    VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;

std::filesystem::path cache_path(const VkPhysicalDeviceProperties& device) {
  const char* folder = std::getenv("SARD_VULKAN_CACHE");
  if (folder == nullptr || *folder == '\0') return {};
  return std::filesystem::path(folder) / fmt::format("{:x}-{:x}-{:02x}.pipelines", device.vendorID,
                                                     device.deviceID,
                                                     fmt::join(device.pipelineCacheUUID, ""));
}

// A cache file starts with this line, since drivers may crash on damaged data.
std::string checksum(std::string_view data) {
  return fmt::format("{:x}", std::hash<std::string_view>()(data));
}

std::string read_cache(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string expected;
  if (!std::getline(file, expected)) return {};
  std::string data(std::istreambuf_iterator<char>(file), {});
  return checksum(data) == expected ? data : std::string();
}

}  // namespace

Pipelines::Pipelines(Device& device)
    : device_(device), cache_path_(cache_path(device.physical().properties)) {
  std::array<VkDescriptorSetLayoutBinding, kMaxBindings> bindings = {};
  for (uint32_t index = 0; index < kMaxBindings; ++index)
    bindings[index] = {index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  const VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = kMaxBindings,
      .pBindings = bindings.data()};
  device.check(vkCreateDescriptorSetLayout(device.handle(), &set, nullptr, &set_layout_),
               "describe the shaders' bindings");
  const VkPushConstantRange parameters = {VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                          kMaxParameters * kWordBytes};
  const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &set_layout_,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &parameters};
  device.check(vkCreatePipelineLayout(device.handle(), &layout, nullptr, &layout_),
               "describe the shaders' parameters");
  const std::string saved = read_cache(cache_path_);
  const VkPipelineCacheCreateInfo cache = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                           .initialDataSize = saved.size(),
                                           .pInitialData = saved.data()};
  device.check(vkCreatePipelineCache(device.handle(), &cache, nullptr, &cache_),
               "make a pipeline cache");
}

VkPipeline Pipelines::get(std::string_view shader, const std::vector<uint32_t>& constants) {
  const std::lock_guard lock(mutex_);
  VkPipeline& pipeline = shaders_[shader].variants[constants];
  if (pipeline == VK_NULL_HANDLE) pipeline = compile(shader, constants);
  return pipeline;
}

VkPipeline Pipelines::compile(std::string_view shader, const std::vector<uint32_t>& constants) {
  const std::string action = fmt::format("compile the shader '{}'", shader);
  VkShaderModule module = shaders_[shader].module;
  if (module == VK_NULL_HANDLE) {
    const std::span<const uint32_t> code = shader_code(shader);
    const VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = code.size_bytes(),
                                           .pCode = code.data()};
    device_.check(vkCreateShaderModule(device_.handle(), &info, nullptr, &module), action);
    shaders_[shader].module = module;
  }
  std::vector<VkSpecializationMapEntry> entries(constants.size());
  for (uint32_t id = 0; id < entries.size(); ++id) entries[id] = {id, id * 4, kWordBytes};
  const VkSpecializationInfo specialization = {static_cast<uint32_t>(entries.size()),
                                               entries.data(), constants.size() * kWordBytes,
                                               constants.data()};
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .flags = shader.ends_with("_matrices") ? kFullSubgroups : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = "main",
                .pSpecializationInfo = &specialization},
      .layout = layout_};
  VkPipeline pipeline = VK_NULL_HANDLE;
  device_.check(vkCreateComputePipelines(device_.handle(), cache_, 1, &info, nullptr, &pipeline),
                action);
  has_unsaved_ = true;
  return pipeline;
}

void Pipelines::save() {
  const std::lock_guard lock(mutex_);
  if (cache_path_.empty() || !std::exchange(has_unsaved_, false)) return;
  size_t size = 0;
  if (vkGetPipelineCacheData(device_.handle(), cache_, &size, nullptr) != VK_SUCCESS) return;
  std::string data(size, '\0');
  if (vkGetPipelineCacheData(device_.handle(), cache_, &size, data.data()) != VK_SUCCESS) return;
  data.resize(size);
  try {
    std::error_code ignored;
    std::filesystem::create_directories(cache_path_.parent_path(), ignored);
    OutputFile file(cache_path_);
    file.append(checksum(data) + "\n" + data);
    file.commit();
  } catch (const CannotWrite&) {
    // A cache that cannot be written is no reason to fail a run.
  }
}

}  // namespace sard::vulkan
