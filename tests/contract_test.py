"""In products and convolutions, an output depends on its own terms alone."""

import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from contractcheck import PATHS, check_path, session_of, start_engine
from opcheck import LEVELS

import sard

SETS = ["neon"] if platform.machine() == "aarch64" else ["sse4", "avx2", "avx512"]


@pytest.fixture(scope="module", params=["portable", *SETS])
def on_each_instruction_set(request):
    """A process chooses its set once."""
    context = multiprocessing.get_context("spawn")
    with pytest.MonkeyPatch.context() as patch, ProcessPoolExecutor(1, context) as worker:
        patch.setenv("SARD_ISA", request.param)
        if isinstance(worker.submit(start_engine).exception(), sard.InvalidArgument):
            pytest.skip(f"this CPU cannot run {request.param}")
        yield lambda *call: worker.submit(*call).result()


@pytest.mark.parametrize("path", PATHS)
def test_an_output_depends_on_its_own_terms_alone(on_each_instruction_set, path):
    on_each_instruction_set(check_path, path)


def test_winograd_is_used_at_the_highest_level_alone():
    """Its bits differ from those of plain sums, which a fed filter always gets."""
    rng = np.random.default_rng(0)
    x, w = (np.float32(rng.standard_normal(shape)) for shape in PATHS["fed filter"][1:3])
    plain = session_of("fed filter", x, w, LEVELS[0])(x)
    basic = sard.GraphOptimizationLevel.ORT_ENABLE_BASIC
    np.testing.assert_equal(session_of("Winograd", x, w, basic)(x), plain)
    assert (session_of("Winograd", x, w, LEVELS[-1])(x) != plain).mean() > 0.8


@pytest.mark.parametrize("path", [path for path in PATHS if "Winograd" in path])
def test_the_cases_for_winograd_use_it(path):
    rng = np.random.default_rng(0)
    x, w = (np.float32(rng.standard_normal(shape)) for shape in PATHS[path][1:3])
    plain, transformed = (session_of(path, x, w, level)(x) for level in (LEVELS[0], LEVELS[-1]))
    assert (plain != transformed).mean() > 0.5
