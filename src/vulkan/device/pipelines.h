// Compiles each shader once for each set of specialization constants.
#pragma once

#include <volk.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

namespace sard::vulkan {

class Device;

// The SPIR-V of shaders/NAME.comp. The build generates the definition.
std::span<const uint32_t> shader_code(std::string_view name);

class Pipelines {
 public:
  explicit Pipelines(Device& device);

  // All shaders have these: kMaxBindings storage buffers and kMaxParameters push constants.
  VkDescriptorSetLayout set_layout() const { return set_layout_; }
  VkPipelineLayout layout() const { return layout_; }

  // `shader` must last as long as the process. Constants are numbered from 0.
  VkPipeline get(std::string_view shader, const std::vector<uint32_t>& constants);

  // Writes what is new to the folder that SARD_VULKAN_CACHE names, if it does.
  void save();

 private:
  VkPipeline compile(std::string_view shader, const std::vector<uint32_t>& constants);

  struct Shader {
    VkShaderModule module = VK_NULL_HANDLE;
    std::map<std::vector<uint32_t>, VkPipeline> variants;
  };

  Device& device_;
  VkDescriptorSetLayout set_layout_ = VK_NULL_HANDLE;
  VkPipelineLayout layout_ = VK_NULL_HANDLE;
  VkPipelineCache cache_ = VK_NULL_HANDLE;
  std::filesystem::path cache_path_;
  std::mutex mutex_;
  std::map<std::string_view, Shader> shaders_;
  bool has_unsaved_ = false;
};

}  // namespace sard::vulkan
