#include "vulkan/device/instance.h"

#include <algorithm>

#define VOLK_IMPLEMENTATION
#include <volk.h>

#include "base/os/os.h"
#include "vulkan/environment.h"

namespace sard::vulkan {
namespace {

constexpr std::string_view kDeviceKinds[] = {"discrete", "integrated", "virtual", "other",
                                             "software"};

struct Instance {
  int64_t process = os::process_id();
  std::string problem;
  std::vector<PhysicalDevice> devices;
};

// The list that a Vulkan function gives in two calls.
template <class Item, class Function, class... Arguments>
std::vector<Item> enumerate(Function function, Arguments... arguments) {
  uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  function(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

bool has_extension(const std::vector<VkExtensionProperties>& list, std::string_view name) {
  return std::ranges::any_of(list, [&](const auto& entry) { return entry.extensionName == name; });
}

std::string_view kind_name(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return "discrete";
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return "integrated";
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return "virtual";
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return "software";
    default: return "other";
  }
}

// What a slow device of the kind does in a tenth of a second. Watchdogs wait for two or more.
double submission_work(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 5e10;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 2e8;
    default: return 5e9;
  }
}

#ifdef SARD_COOPERATIVE_MATRICES
MatrixShape largest_matrices(VkPhysicalDevice device, int64_t threads) {
  // Not every release of volk has it.
  const auto list =
      reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(vkGetInstanceProcAddr(
          volkGetLoadedInstance(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (list == nullptr || threads < 8 || threads > 64) return {};
  uint32_t count = 0;
  list(device, &count, nullptr);
  std::vector<VkCooperativeMatrixPropertiesKHR> kinds(
      count, {VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  list(device, &count, kinds.data());
  MatrixShape best;
  for (const VkCooperativeMatrixPropertiesKHR& kind : kinds) {
    const MatrixShape shape = {kind.MSize, kind.NSize, kind.KSize, threads};
    const auto suits = [](int64_t side) { return side == 8 || side == 16; };
    if (kind.scope == VK_SCOPE_SUBGROUP_KHR && kind.AType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
        kind.BType == kind.AType && kind.CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
        kind.ResultType == kind.CType && suits(shape.rows) && suits(shape.columns) &&
        suits(shape.depth) &&
        shape.rows * shape.columns * shape.depth > best.rows * best.columns * best.depth) {
      best = shape;
    }
  }
  return best;
}

void choose_matrices(PhysicalDevice& device, const std::vector<VkExtensionProperties>& offered,
                     int64_t threads) {
  constexpr std::array kNeeded = {VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME,
                                  VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
                                  VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
  if (is_switched_on("SARD_VULKAN_NO_MATRICES") ||
      !std::ranges::all_of(kNeeded,
                           [&](const char* name) { return has_extension(offered, name); })) {
    return;
  }
  // Lavapipe offers them at other widths too, where its compiler crashes on them.
  if (device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU && threads != 8) return;
  MatrixFeatures found;
  VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                        &found.matrices};
  vkGetPhysicalDeviceFeatures2(device.handle, &features);
  if (found.matrices.cooperativeMatrix == VK_FALSE || found.memory.vulkanMemoryModel == VK_FALSE ||
      found.subgroups.computeFullSubgroups == VK_FALSE) {
    return;
  }
  device.limits.matrices = largest_matrices(device.handle, threads);
  if (device.limits.matrices)
    device.extensions.insert(device.extensions.end(), kNeeded.begin(), kNeeded.end());
}
#endif

void choose_extensions(PhysicalDevice& device, [[maybe_unused]] int64_t subgroup_threads) {
  const auto offered = enumerate<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties,
                                                        device.handle, nullptr);
  // A device that has this one demands it.
  constexpr const char* kPortability = "VK_KHR_portability_subset";
  if (has_extension(offered, kPortability)) device.extensions.push_back(kPortability);
  if (!has_extension(offered, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) return;
  VkPhysicalDeviceShaderFloat16Int8Features halves = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceFeatures2 features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &halves};
  vkGetPhysicalDeviceFeatures2(device.handle, &features);
  device.limits.half_arithmetic = halves.shaderFloat16 != VK_FALSE;
  if (!device.limits.half_arithmetic) return;
  device.extensions.push_back(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
#ifdef SARD_COOPERATIVE_MATRICES
  choose_matrices(device, offered, subgroup_threads);
#endif
}

// Returns what the device lacks.
std::string read_abilities(PhysicalDevice& device) {
  if (device.properties.apiVersion < VK_API_VERSION_1_1) return "lacks Vulkan 1.1";
  VkPhysicalDeviceMaintenance3Properties sizes = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceSubgroupProperties subgroups = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES, &sizes};
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
  vkGetPhysicalDeviceProperties2(device.handle, &all);
  const VkPhysicalDeviceLimits& limits = all.properties.limits;
  if ((subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) == 0)
    return "lacks subgroup arithmetic";
  if (limits.maxPerStageDescriptorStorageBuffers < kMaxBindings) return "binds too few buffers";

  const auto families =
      enumerate<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, device.handle);
  const auto find_family = [&](VkQueueFlags considered) {
    return std::ranges::find_if(families, [&](const auto& entry) {
      return (entry.queueFlags & considered) == VK_QUEUE_COMPUTE_BIT;
    });
  };
  // A queue without graphics does not hold the display up.
  auto family = find_family(VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT);
  if (family == families.end()) family = find_family(VK_QUEUE_COMPUTE_BIT);
  if (family == families.end()) return "has no compute queue";
  device.queue_family = static_cast<uint32_t>(family - families.begin());

  const VkDeviceSize largest =
      std::min<VkDeviceSize>(sizes.maxMemoryAllocationSize, device.description.memory_bytes);
  device.limits = {
      .binding_words = limits.maxStorageBufferRange / kWordBytes,
      .alignment_words = std::max<int64_t>(limits.minStorageBufferOffsetAlignment / kWordBytes, 4),
      .allocation_words = static_cast<int64_t>(largest / kWordBytes),
      .shared_words = limits.maxComputeSharedMemorySize / kWordBytes,
      .groups = std::to_array(limits.maxComputeWorkGroupCount)};
  device.limits.submission_work = submission_work(device.properties.deviceType);
  // Lavapipe silently ends a thread's loops after 65,535 iterations in all. Short loops need a few.
  if (device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU)
    device.limits.loop_iterations = 64'000;
  choose_extensions(device, subgroups.subgroupSize);
  return "";
}

PhysicalDevice examine(VkPhysicalDevice handle) {
  PhysicalDevice device = {handle};
  vkGetPhysicalDeviceProperties(handle, &device.properties);
  vkGetPhysicalDeviceMemoryProperties(handle, &device.memory);
  DeviceDescription& description = device.description;
  description.name = device.properties.deviceName;
  description.kind = kind_name(device.properties.deviceType);
  for (const VkMemoryHeap& heap :
       std::span(device.memory.memoryHeaps, device.memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
      description.memory_bytes = std::max<int64_t>(description.memory_bytes, heap.size);
  }
  description.problem = read_abilities(device);
  description.model = fmt::format("{:x}-{:x}-{:x}", device.properties.vendorID,
                                  device.properties.deviceID, device.properties.driverVersion);
  return device;
}

// Returns what went wrong.
std::string find_devices(std::vector<PhysicalDevice>& devices) {
  if (volkInitialize() != VK_SUCCESS) return "the Vulkan loader, libvulkan, is not installed";
  if (volkGetInstanceVersion() < VK_API_VERSION_1_1) return "the Vulkan loader is older than 1.1";
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Sard",
                                         .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                               .pApplicationInfo = &application};
  // Devices behind a translation layer are listed only on request.
  const char* const portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (has_extension(
          enumerate<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr),
          portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  VkInstance handle = VK_NULL_HANDLE;
  const VkResult result = vkCreateInstance(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) return "no Vulkan driver is installed";
  if (result != VK_SUCCESS) return "Vulkan could not be started: " + result_name(result);
  volkLoadInstance(handle);
  for (VkPhysicalDevice device : enumerate<VkPhysicalDevice>(vkEnumeratePhysicalDevices, handle))
    devices.push_back(examine(device));
  std::ranges::stable_sort(devices, {}, [](const PhysicalDevice& device) {
    return std::ranges::find(kDeviceKinds, device.description.kind);
  });
  return devices.empty() ? "the Vulkan drivers found no device" : "";
}

const Instance& instance() {
  static const Instance& only = *[] {
    auto* made = new Instance;  // Never destroyed: runs may be in flight at exit.
    made->problem = find_devices(made->devices);
    return made;
  }();
  return only;
}

}  // namespace

DeviceList list_devices() {
  if (!is_original_process()) return {.problem = "this process was forked after Vulkan was loaded"};
  const bool allows_software = is_switched_on("SARD_VULKAN_ALLOW_SOFTWARE");
  DeviceList list = {.problem = instance().problem};
  for (const PhysicalDevice& device : instance().devices) {
    DeviceDescription& entry = list.devices.emplace_back(device.description);
    if (entry.problem.empty() && entry.kind == "software" && !allows_software)
      entry.problem = "is a software device, which counts only with SARD_VULKAN_ALLOW_SOFTWARE=1";
  }
  return list;
}

const PhysicalDevice& physical_device(int index) { return instance().devices.at(index); }

bool is_original_process() { return instance().process == os::process_id(); }

std::string result_name(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of host memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of device memory";
    case VK_ERROR_TOO_MANY_OBJECTS: return "too many objects";
    case VK_ERROR_DEVICE_LOST: return "the device was lost";
    case VK_ERROR_INITIALIZATION_FAILED: return "initialization failed";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a requested layer is missing";
    default: return fmt::format("error {}", static_cast<int>(result));
  }
}

}  // namespace sard::vulkan
