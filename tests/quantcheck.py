"""Writes quantized graphs as expressions.

With scales that are powers of two, the float arithmetic of a small graph is exact, so that fused
operators must give the very same bytes, ties included.
"""

import numpy as np
from fusioncheck import Builder


def any_bytes(shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8).view(dtype)


def steps_by_column(count):
    return np.float32(2.0 ** -(6 + np.arange(count) % 3))


class QuantizedBuilder(Builder):
    """`dtype` is that of the activations. Zero points are given as if they were unsigned."""

    def __init__(self, dtype=np.uint8, **options):
        super().__init__(**options)
        self.dtype = dtype

    def zero(self, zero):
        return self.dtype(zero + np.iinfo(self.dtype).min)

    def coded_input(self, *shape, scale=1 / 32, zero=120):
        codes = self.input(any_bytes(shape, self.dtype, len(self.feeds)))
        return self.DequantizeLinear(codes, scale, self.zero(zero))

    def quantized(self, x, scale=1 / 4, zero=101):
        return self.QuantizeLinear(x, scale, self.zero(zero))

    def coded(self, x, scale=1 / 4, zero=101):
        return self.DequantizeLinear(self.quantized(x, scale, zero), scale, self.zero(zero))

    def coded_weights(self, *shape, axis=None, dtype=np.int8):
        codes = any_bytes(shape, dtype, len(self.nodes))
        middle = np.iinfo(dtype).min + 128
        if axis is None:
            return self.DequantizeLinear(codes, 1 / 128, dtype(middle))
        zeros = (middle + np.arange(shape[axis]) % 5).astype(dtype)
        return self.DequantizeLinear(codes, steps_by_column(shape[axis]), zeros, axis=axis)

    def coded_bias(self, count):
        return self.DequantizeLinear(np.arange(count, dtype=np.int32) * 37 - 300, 1 / 1024)

    def conv(self, x, inputs, outputs, kernel=3, group=1, **attributes):
        weights = self.coded_weights(outputs, inputs // group, kernel, kernel, axis=0)
        attributes = {"pads": [kernel // 2] * 4, "group": group, **attributes}
        return self.Conv(x, weights, self.coded_bias(outputs), **attributes)
