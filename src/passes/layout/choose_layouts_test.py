import numpy as np
import pytest
from fusioncheck import Builder
from opcheck import ints, sample

CHANNELS = 4
STATISTICS = [sample(4, seed=1), sample(4, seed=2), sample(4, seed=3), sample(4) + 3]
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}

BETWEEN = {
    "unary": lambda g, x: g.Softplus(x),
    "channel constant": lambda g, x: g.PRelu(x, sample(4, 1, 1)),
    "column constant": lambda g, x: g.Sub(sample(6), x),
    "scalar first": lambda g, x: g.Sub(1.0, x),
    "max pool": lambda g, x: g.MaxPool(x, ceil_mode=1, **WINDOW),
    "average pool": lambda g, x: g.AveragePool(x, **WINDOW),
    "padded average pool": lambda g, x: g.AveragePool(x, count_include_pad=1, **WINDOW),
    "squeeze and excite": lambda g, x: g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x))),
    "global max pool": lambda g, x: g.GlobalMaxPool(x),
    "channel mean": lambda g, x: g.Sub(x, g.ReduceMean(x, [-3])),
    "batch normalization": lambda g, x: g.BatchNormalization(x, *STATISTICS),
    "split and concat": lambda g, x: g.Concat(*g.Split(x, [1, 3], axis=1, outputs=2)[::-1], axis=1),
    "concat rows": lambda g, x: g.Concat(x, sample(2, 4, 1, 6), axis=-2),
    "slice": lambda g, x: g.Slice(x, [1, 0], [9, 3], [2, -1]),
    "pad": lambda g, x: g.Pad(x, [0, 0, 1, 2, 0, 0, 3, 0], mode="reflect"),
    "resize by scales": lambda g, x: g.Resize(x, "", np.float32([1, 1, 2, 1.5]), mode="linear"),
    "resize to sizes": lambda g, x: g.Resize(x, "", "", [2, 4, 7, 12]),
}


def conv(g, x):
    return g.Conv(x, sample(CHANNELS, CHANNELS, 1, 1, seed=len(g.nodes)))


def features(g):
    return g.Relu(conv(g, g.input(sample(2, CHANNELS, 5, 6))))


@pytest.mark.parametrize("between", BETWEEN.values(), ids=BETWEEN)
def test_images_stay_channels_last_between_convolutions(between):
    g = Builder()
    assert g.check(conv(g, between(g, features(g))))["Transpose"] == 2


@pytest.mark.parametrize(
    "between",
    [
        lambda g, x: g.Softmax(x, axis=1),
        lambda g, x: g.Add(x, g.input(sample(6))),
        lambda g, x: g.MaxPool(x, outputs=2, **WINDOW)[0],
        lambda g, x: g.Pad(x, [1, 1], "", [2]),
        lambda g, x: g.Slice(x, [1, 0, 2], [2, 4, 4], np.zeros(0, np.int64)),
    ],
)
def test_other_nodes_see_the_usual_order(between):
    g = Builder()
    assert g.check(conv(g, between(g, features(g))))["Transpose"] == 4


@pytest.mark.parametrize(("axes", "transposes"), [([2, 3], 1), ([1, 2], 2), ([3], 2)])
def test_a_reduction_that_drops_axes(axes, transposes):
    g = Builder(static=False)
    assert g.check(g.ReduceMean(features(g), axes, keepdims=0))["Transpose"] == transposes


def test_a_normalization_without_variance_keeps_its_infinities():
    g = Builder()
    y = g.BatchNormalization(features(g), *STATISTICS[:3], np.zeros(4, np.float32), epsilon=0.0)
    assert g.check(y)["BatchNormalization"] == 1


def test_a_model_that_is_channels_last_itself_needs_no_transposes():
    g = Builder()
    x = g.Transpose(g.input(sample(2, 5, 6, CHANNELS)), perm=[0, 3, 1, 2])
    assert g.check(g.Transpose(conv(g, x), perm=[0, 2, 3, 1])) == {"sard.Conv": 1}


def test_an_input_is_transposed_once_for_all_its_readers():
    g = Builder()
    x = g.input(sample(2, CHANNELS, 5, 6))
    assert g.check(g.Mul(conv(g, x), conv(g, x)))["Transpose"] == 2


def test_the_layout_does_not_spread_past_the_model_s_own_transpose():
    g = Builder()
    tokens = g.Transpose(g.Conv(g.input(sample(1, 3, 5)), sample(4, 3, 1)), perm=[0, 2, 1])
    assert g.check(g.Softmax(g.Mul(tokens, g.Softmax(tokens))))["Transpose"] == 1


@pytest.mark.parametrize(
    "window",
    [
        {"strides": [2, 3], "pads": [1, 0, 2, 1], "output_padding": [1, 2]},
        {"strides": [5, 1], "dilations": [2, 3]},
        {"strides": [2, 2], "auto_pad": "SAME_UPPER"},
        {"strides": [2, 2], "output_shape": [10, 12]},
    ],
    ids=str,
)
def test_transposed_convolution_stays_channels_last(window):
    g = Builder()
    larger = g.ConvTranspose(features(g), sample(CHANNELS, CHANNELS, 3, 2), sample(4), **window)
    counts = g.check(conv(g, g.Tanh(g.Add(larger, sample(4, 1, 1)))))
    assert (counts["sard.ConvTranspose"], counts["Transpose"], counts["Tanh"]) == (1, 2, 0)


def test_grouped_transposed_convolution_stays_as_written():
    g = Builder()
    assert g.check(g.ConvTranspose(features(g), sample(4, 3, 2, 2), group=2))["ConvTranspose"] == 1


def between_convolutions(g, channels, middle, shape=(13, 11), outputs=None):
    ones = [1] * len(shape)
    x = g.Conv(g.input(sample(2, 3, *shape)), sample(channels, 3, *ones), 100 + sample(channels))
    return g.Conv(middle(x), sample(4, outputs or channels, *ones))


@pytest.mark.parametrize("shape", [(1,), (300,), (13, 11), (3, 7, 9)])
@pytest.mark.parametrize(("channels", "groups"), [(6, 2), (32, 32), (38, 1)])
def test_group_normalization_stays_channels_last(shape, channels, groups):
    g = Builder(opset=21)

    def middle(x):
        scale, bias = sample(channels, seed=1), sample(channels, seed=2)
        if groups == channels:
            return g.LeakyRelu(g.InstanceNormalization(x, scale, bias))
        return g.LeakyRelu(g.GroupNormalization(x, scale, bias, num_groups=groups))

    ran = g.check(between_convolutions(g, channels, middle, shape), tolerance=5e-4)
    assert ran == {"Transpose": 2, "sard.Conv": 2, "sard.GroupNormalization": 1}


def test_group_normalization_as_pytorch_spells_it():
    g = Builder()

    def middle(x):
        ones = np.ones(3, np.float32)
        y = g.InstanceNormalization(g.Reshape(x, ints(0, 3, -1)), ones, ones * 0)
        return g.Add(g.Mul(g.Reshape(y, g.Shape(x)), sample(6, 1, 1)), sample(6, 1, 1, seed=1))

    ran = g.check(between_convolutions(g, 6, middle), tolerance=5e-4)
    assert ran == {"Transpose": 2, "sard.Conv": 2, "sard.GroupNormalization": 1}


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space_stays_channels_last(mode):
    g = Builder()
    y = between_convolutions(g, 45, lambda x: g.DepthToSpace(x, blocksize=3, mode=mode), outputs=5)
    assert g.check(y)["Transpose"] == 2


def test_an_image_becomes_a_sequence_and_back_without_moving():
    g = Builder()

    def middle(x):
        pixels = g.Transpose(g.Reshape(x, ints(0, 6, -1)), perm=[0, 2, 1])
        return g.Reshape(g.Transpose(g.Softmax(pixels), perm=[0, 2, 1]), ints(0, 6, 13, 11))

    assert g.check(between_convolutions(g, 6, middle))["Transpose"] == 2
