"""Which operators the generators have to reach."""

from ai_edge_litert.schema_py_generated import BuiltinOperator

CUSTOM_OPERATORS = {"AudioSpectrogram", "Mfcc", "TFLite_Detection_PostProcess"}

_STABLEHLO_WITHOUT_KERNEL = """
    ABS BROADCAST_IN_DIM CBRT CLAMP COMPARE CONCATENATE CONVERT CONVOLUTION COSINE CUSTOM_CALL
    DIVIDE DOT_GENERAL DYNAMIC_SLICE DYNAMIC_UPDATE_SLICE EXPONENTIAL FLOOR IOTA LOG LOGISTIC NEGATE
    OR POWER REDUCE REMAINDER RESHAPE RSQRT SELECT SLICE SORT SUBTRACT TANH TRANSPOSE WHILE
"""

UNRUNNABLE = {
    "CALL": "LiteRT registers no kernel",
    "CONCAT_EMBEDDINGS": "LiteRT registers no kernel",
    "CUSTOM": "stands for the custom operators, which are counted by name",
    "DELEGATE": "made by the runtime for a delegated partition, never stored",
    "PLACEHOLDER_FOR_GREATER_OP_CODES": "an escape code, not an operator",
} | {
    f"STABLEHLO_{name}": "LiteRT registers no kernel" for name in _STABLEHLO_WITHOUT_KERNEL.split()
}

BUILTINS = {name for name in vars(BuiltinOperator) if name.isupper()}


def gaps(reached: set[str]) -> list[str]:
    missed = (BUILTINS | CUSTOM_OPERATORS) - UNRUNNABLE.keys() - reached
    return [f"{name} has no generator" for name in sorted(missed)] + [
        f"{name} has one, but is listed as unrunnable"
        for name in sorted(reached & UNRUNNABLE.keys())
    ]
