"""Every test here runs under the Khronos validation layer, which must stay silent."""

import os

import pytest

import sard

# The process has one Vulkan instance, which reads these when it is made.
os.environ["VK_INSTANCE_LAYERS"] = "VK_LAYER_KHRONOS_validation"
os.environ["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
os.environ["VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC"] = "1"  # or newer ones overlook shaders
# Newer layers warn that the setting above has another name now, which older ones do not know.
os.environ["VK_LAYER_MESSAGE_ID_FILTER"] = "VALIDATION-SETTINGS"


@pytest.fixture(autouse=True)
def validated_device(monkeypatch, capfd):
    monkeypatch.setenv("SARD_VULKAN_ALLOW_SOFTWARE", "1")
    monkeypatch.setenv("SARD_VULKAN_FORCE", "1")
    if "VulkanExecutionProvider" not in sard.get_available_providers():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Vulkan device")
    yield
    assert "Validation" not in "".join(capfd.readouterr())


@pytest.fixture
def unforced(monkeypatch):
    monkeypatch.delenv("SARD_VULKAN_FORCE")
