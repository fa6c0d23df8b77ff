"""Prints the instructions for each multiply-add in the inner loops of Arm's microkernels.

usage: count_inner_loops.py ARM_BUILD_FOLDER
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MULTIPLY_ADDS = {"fmla": 4, "smlal": 4, "smlal2": 4, "sdot": 16, "usdot": 16}
MULTIPLY_ADDS |= dict.fromkeys(["smmla", "ummla", "usmmla"], 32)
LOW_BIT = r"ByteRows<4, {}u>::multiply_vectors<{}, 4, false>"
# Each has its file, a pattern for its function, and the byte products that make one of its own.
KERNELS = {
    "float": ("float_microkernel", r"multiply_grid<float, 6, 4, .*Last\)0>", 1),
    "fast, with i8mm": ("rounded_tile", r"digits::Tile<3>::multiply", 4),
    "int8, with neither": ("integer_microkernel", r"integer_tile<6, 4, .*Method\)1>", 1),
    "int8, with dotprod": ("integer_microkernel", r"integer_tile<6, 4, .*Method\)6>", 1),
    "int8, with i8mm": ("integer_microkernel", r"integer_tile<6, 4, .*Method\)7>", 1),
    "4 bits, one row, with dotprod": ("low_bit_microkernel", LOW_BIT.format(32, 1), 1),
    "4 bits, with dotprod": ("low_bit_microkernel", LOW_BIT.format(32, 4), 1),
    "4 bits, with i8mm": ("low_bit_microkernel", LOW_BIT.format(64, 4), 1),
}


def inner_loops(function: str) -> Iterator[list[str]]:
    """The mnemonics from each backward branch's target to itself, where no other lies between."""
    lines = re.findall(r"^ *([0-9a-f]+):\t(\S+)\s*(.*)", function, re.M)
    previous_end = -1
    for end, (address, mnemonic, operands) in enumerate(lines):
        target = re.search(r"([0-9a-f]+) <", operands)
        if re.match(r"b\.|b$|[ct]bn?z", mnemonic) and target:
            start = end - (int(address, 16) - int(target[1], 16)) // 4
            if previous_end < start <= end:
                yield [line[1] for line in lines[start : end + 1]]
            if start <= end:
                previous_end = end


def products(loop: list[str]) -> int:
    return sum(MULTIPLY_ADDS.get(mnemonic, 0) for mnemonic in loop)


def main(build: Path) -> None:
    for title, (file, pattern, parts) in KERNELS.items():
        command = "aarch64-linux-gnu-objdump -dC --no-show-raw-insn".split()
        command += map(str, build.rglob(f"{file}.cc.o"))
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        functions = [f for f in text.split("\n\n") if re.search(pattern, f.partition("\n")[0])]
        loop = max((loop for function in functions for loop in inner_loops(function)), key=products)
        print(f"| {title} | {len(loop)} | {len(loop) * parts / products(loop):.3f} |")


if __name__ == "__main__":
    print("| microkernel | instructions | for each multiply-add |\n| --- | ---: | ---: |")
    main(Path(sys.argv[1]))
