"""Random graphs, whose regions lie between operators that only the CPU has."""

import pytest
from gpucheck import counts, load_gpu
from opcheck import assert_same, load
from random_graph_test import RandomGraph, feeds_for


@pytest.mark.parametrize("seed", range(15))
def test_against_the_cpu(seed):
    model = RandomGraph(seed).model()
    cpu, gpu = load(model), load_gpu(model)
    for feeds in feeds_for(seed):
        assert_same(gpu.run(None, feeds), cpu.run(None, feeds), rtol=1e-4, atol=1e-4)
    assert counts(gpu, "submissions")[0] >= 5
