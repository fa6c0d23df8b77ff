"""ONNX Runtime's session config entries. Those that are not named here have no effect."""

from collections.abc import Mapping

from sard.errors import InvalidArgument, Unsupported

DATA_FOLDER = "session.model_external_initializers_file_folder_path"
SPINNING = "session.intra_op.allow_spinning"
NO_CPU_FALLBACK = "session.disable_cpu_ep_fallback"

_REWRITE = "Sard has no such rewrite; remove the entry"
# Entries that ask for other results or files than Sard gives: the harmless values, and the remedy.
_REFUSED = {
    "session.set_denormal_as_zero": (["0"], "Sard keeps denormal numbers; remove the entry"),
    "optimization.enable_gelu_approximation": (["0"], _REWRITE),
    "optimization.enable_cast_chain_elimination": (["0"], _REWRITE),
    "session.enable_quant_qdq_cleanup": (["0"], _REWRITE),
    "session.disable_quant_qdq": (
        ["0"],
        "use disabled_passes, or the level ORT_ENABLE_BASIC, to leave quantization unfused",
    ),
    "session.qdq_matmulnbits_accuracy_level": (
        ["4"],
        "write MatMulNBits nodes with that accuracy_level into the model",
    ),
    "session.save_model_format": (["ONNX", ""], "Sard writes only ONNX"),
    "ep.context_enable": (["0"], "Sard writes no EPContext models; load the ONNX model each time"),
}


def require_supported(key: str, value: str) -> None:
    if not isinstance(key, str) or not isinstance(value, str):
        raise TypeError("a config entry's key and value must be str")
    if key in _REFUSED:
        harmless, remedy = _REFUSED[key]
        if value not in harmless:
            raise Unsupported(f"the config entry {key}={value} cannot be honoured: {remedy}")


def look_up(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise InvalidArgument(f"no config entry has the key '{key}'")
    return entries[key]
