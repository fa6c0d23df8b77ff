"""Choosing a device, in every interface."""

import os
import re
import sys
import warnings

import numpy as np
import pytest
from gpucheck import VULKAN, load_gpu
from interfacemodels import affine_case, affine_model, save
from opcheck import assert_same
from programs import BUILD, ROOT, cli, cli_error, cli_json, run_program

import sard

CPU = "CPUExecutionProvider"
MODEL = affine_model().SerializeToString()


@pytest.fixture
def folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, array in affine_case()[0].items():
        np.save(name, array)
    save(affine_model(), tmp_path)


def test_providers():
    assert sard.get_available_providers() == [CPU, VULKAN]
    session = sard.InferenceSession(MODEL, providers=[(VULKAN, {"device_id": 0})])
    assert session.get_provider_options() == {VULKAN: {"device_id": "0"}, CPU: {}}
    assert session.placement()[0].keys() == {"node", "op", "device", "reason"}
    for providers in (None, [CPU, VULKAN]):
        session = sard.InferenceSession(MODEL, providers=providers)
        assert session.get_providers() == [CPU]
        assert {entry["device"] for entry in session.placement()} == {"cpu"}


def test_a_session_cannot_move_to_another_device():
    session = sard.InferenceSession(MODEL, providers=[VULKAN])
    session.set_providers([(VULKAN, {"device_id": 0})])
    with pytest.raises(sard.Unsupported, match="new session"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        session.set_providers([(VULKAN, {"device_id": 1})])


def test_a_missing_device_gives_a_warning_and_the_cpu():
    with pytest.warns(UserWarning, match="not available.*vulkan:99 does not exist"):
        session = sard.InferenceSession(MODEL, providers=[(VULKAN, {"device_id": 99})])
    assert session.get_providers() == [CPU]
    feeds, expected = affine_case()
    assert_same(session.run(None, feeds), expected)


def test_a_software_device_counts_only_when_allowed(monkeypatch):
    software = [device for device in sard.devices() if device.kind == "software"]
    if not software:
        pytest.skip("there is no software device")
    monkeypatch.delenv("SARD_VULKAN_ALLOW_SOFTWARE")
    number = software[0].id.partition(":")[2]
    with pytest.warns(UserWarning, match="SARD_VULKAN_ALLOW_SOFTWARE=1"):
        session = sard.InferenceSession(MODEL, providers=[(VULKAN, {"device_id": number})])
    assert session.get_providers() == [CPU]
    assert "unusable: is a software device" in cli("devices").stdout


@pytest.mark.usefixtures("folder_with_a_model")
def test_the_command_line(monkeypatch):
    [first, *_] = cli_json("devices")["devices"]
    assert (first["id"], first["name"]) == ("vulkan:0", sard.devices()[0].name)
    run = ["run", "model.onnx", "-i", "x.npy", "-i", "y.npy"]
    assert cli(*run, "--device", "vulkan:0").stdout == cli(*run).stdout
    info = ["info", "model.onnx", "--placement", "--device", "vulkan"]
    assert cli_json(*info)["placement"] == load_gpu(affine_model()).placement()
    assert re.search(r"vulkan +Sign +SARD_VULKAN_FORCE is set", cli(*info).stdout)
    assert "'vulkan:x' is not a device" in cli_error(*run, "--device", "vulkan:x")
    monkeypatch.setenv("VK_ICD_FILENAMES", "/nonexistent.json")
    assert "no Vulkan driver is installed" in cli_error(*run, "--device", "vulkan")
    assert "no Vulkan driver is installed" in cli("devices").stdout


PROGRAM = r"""
#include <iostream>
#include <sard/sard.hpp>

int main() {
  const sard::Session session("model.onnx", sard::Options().set_device("vulkan"));
  const sard::Value inputs[] = {sard::Value::copied_to(sard::Value::read("x.npy"), "vulkan"),
                                sard::Value::read("y.npy")};
  const size_t on_device[] = {0};
  std::cout << session.run_to_device(inputs, on_device)[0].device() << "\n";
}
"""


@pytest.mark.usefixtures("folder_with_a_model")
def test_cpp_leaves_an_output_on_the_device():
    with open("program.cpp", "w") as file:
        file.write(PROGRAM)
    library = f"-L'{BUILD}/src' -Wl,-rpath,'{BUILD}/src' -lsard"
    command = f"c++ -std=c++20 -Wall -Werror -I'{ROOT}/include' program.cpp {library}; ./a.out"
    assert run_program("/bin/sh", "-ec", command).stdout == "vulkan:0\n"


@pytest.mark.usefixtures("folder_with_a_model")
def test_the_python_of_the_manual():
    names = {}
    for block in manual_blocks("python"):
        exec(block, names)
    assert names["total"].device_name() == "vulkan"
    assert names["total"].numpy().tolist() == [[4, 15, 40]] * 2


def manual_blocks(language):
    text = (ROOT / "docs/gpu.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.M | re.S)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_an_error_and_does_not_hang():
    session = load_gpu(affine_model())
    session.run(None, affine_case()[0])
    if (child := os.fork()) == 0:
        try:
            session.run(None, affine_case()[0])
        finally:
            os._exit(0 if "forked" in str(sys.exc_info()[1]) else 1)
    assert os.waitpid(child, 0)[1] == 0
