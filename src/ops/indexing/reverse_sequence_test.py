from opcheck import check_op, check_op_fails, ints
from tensors import numbered, random_cases


def test_both_layouts():
    for generator, x in random_cases(18, lowest_rank=2):
        lengths = generator.integers(0, x.shape[1] + 1, len(x))
        expected = x.copy()
        for row, length in zip(expected, lengths, strict=True):
            row[:length] = row[:length][::-1].copy()
        check_op("ReverseSequence", [x, lengths], expected, {"batch_axis": 0, "time_axis": 1})
        check_op("ReverseSequence", [x.swapaxes(0, 1), lengths], expected.swapaxes(0, 1))


def test_wrong_inputs():
    x = numbered(3, 2)
    check_op_fails("ReverseSequence", [x, ints(1, 4)], "entry of 4")
    check_op_fails("ReverseSequence", [x, ints(-1, 1)], "entry of -1")
    check_op_fails("ReverseSequence", [x, ints(1)], "batch sizes")
    check_op_fails("ReverseSequence", [x, ints(1, 1)], "either order", {"time_axis": 1})
