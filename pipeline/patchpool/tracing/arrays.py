"""Arrays that compute nothing, and remember which ONNX operator would give them.

They have as much of NumPy's interface as the steps that can be exported use. All are float32, but
for indices and conditions.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

_numbers = count()
_UFUNCS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"},
    **{"matmul": "MatMul", "maximum": "Max", "minimum": "Min", "less": "Less", "negative": "Neg"},
    **{"absolute": "Abs", "sqrt": "Sqrt", "exp": "Exp", "log": "Log", "rint": "Round"},
}


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    __hash__ = object.__hash__

    def __init__(
        self, nodes: Sequence[NodeProto] = (), sources: Sequence["Traced"] = (), name: str = ""
    ) -> None:
        self.nodes, self.sources, self.name = nodes, sources, name or new_name()
        self.shape: tuple[int, ...] = ()
        """Only the last axis is known, and only where that holds channels."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> "Traced":
        if ufunc is np.vecdot:
            return (inputs[0] * inputs[1]).sum(-1)
        result = apply(_UFUNCS[ufunc.__name__], *inputs)
        widths = [
            getattr(one, "shape", ())[-1:] for one in inputs[-1 if ufunc is np.matmul else 0 :]
        ]
        return result.with_shape(max(widths))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> "Traced":
        return _FUNCTIONS[function.__name__](*args, **kwargs)

    def __getitem__(self, index: Any) -> "Traced":
        """Positions or a slice along the first axis, or a new last axis."""
        if isinstance(index, tuple):
            return apply("Unsqueeze", self, np.array([-1]))
        if isinstance(index, slice):
            ends = index.start or 0, index.stop or np.iinfo(np.int64).max
            return apply("Slice", self, *np.reshape(ends, (2, 1)))
        return apply("Gather", self, index if isinstance(index, Traced) else np.asarray(index))

    def __iter__(self) -> Iterator["Traced"]:
        raise TypeError("The length of a traced array is unknown.")

    def __bool__(self) -> bool:
        raise TypeError("Code that is traced cannot branch on values.")

    def with_shape(self, shape: Sequence[int]) -> "Traced":
        self.shape = tuple(shape)
        return self

    def astype(self, dtype: Any) -> "Traced":
        kind = {"f": TensorProto.FLOAT, "i": TensorProto.INT64, "u": TensorProto.UINT8}
        return apply("Cast", self, to=kind[np.dtype(dtype).kind])

    def reshape(self, *shape: int) -> "Traced":
        return apply("Reshape", self, np.array(shape)).with_shape(n for n in shape[-1:] if n > 0)  # type: ignore[arg-type]

    def transpose(self, *axes: int) -> "Traced":
        return apply("Transpose", self, perm=axes)

    @property
    def T(self) -> "Traced":
        return self.transpose(1, 0)

    def clip(self, min: Any = None, max: Any = None) -> "Traced":
        raised: Any = self if min is None else np.maximum(self, min)  # type: ignore[call-overload]
        return raised if max is None else np.minimum(raised, max)

    def sum(self, axis: int | None = None) -> "Traced":
        return self._reduce("Sum", axis)

    def mean(self, axis: int | None = None) -> "Traced":
        return self._reduce("Mean", axis)

    def max(self, axis: int | None = None) -> "Traced":
        return self._reduce("Max", axis)

    def min(self, axis: int | None = None) -> "Traced":
        return self._reduce("Min", axis)

    def _reduce(self, kind: str, axis: int | None) -> "Traced":
        axes = [] if axis is None else [np.array([axis])]
        return apply(f"Reduce{kind}", self, *axes, keepdims=0)


def new_name() -> str:
    return f"v{next(_numbers)}"


def apply(operator: str, *inputs: Any, **attributes: Any) -> Traced:
    sources, name = list(map(traced, inputs)), new_name()
    outputs = [name, new_name()] if operator == "TopK" else [name]
    node = helper.make_node(operator, [source.name for source in sources], outputs, **attributes)
    return Traced([node], sources, name)


def traced(value: Any) -> Traced:
    """Arrays of integers stay so, to serve as indices. Other numbers become float32."""
    if isinstance(value, Traced):
        return value
    is_index = isinstance(value, np.ndarray) and value.dtype.kind in "iub"
    array = value if is_index else np.asarray(value, np.float32)
    return apply("Constant", value=numpy_helper.from_array(array))


class _Either(Traced):
    """A choice. What only one side needs is computed only if that side is taken."""

    def __init__(self, condition: Traced, *sides: Traced) -> None:
        super().__init__(sources=[condition])
        self.sides = sides


def graph_for(result: Traced, name: str, known: Set[Traced] = frozenset()) -> GraphProto:
    """The nodes that `result` needs, beyond those `known` in an enclosing graph."""
    nodes, waiting, known = list[NodeProto](), [result], set(known)
    while waiting:
        if missing := [source for source in waiting[-1].sources if source not in known]:
            waiting += missing
        elif (ready := waiting.pop()) not in known:
            known.add(ready)
            nodes += ready.nodes
            if isinstance(ready, _Either):
                then, otherwise = (graph_for(side, new_name(), known) for side in ready.sides)
                branches: Any = {"then_branch": then, "else_branch": otherwise}
                nodes.append(
                    helper.make_node("If", [ready.sources[0].name], [ready.name], **branches)
                )
    nodes.append(helper.make_node("Identity", [result.name], [name]))
    return helper.make_graph(
        nodes, name, [], [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)]
    )


def _median(values: Traced) -> Traced:
    ordered: Any = np.sort(values.reshape(-1))  # type: ignore[call-overload]
    last = apply("Shape", ordered).astype(float) - 1
    return ordered[(np.concatenate([last, last + 1]) / 2).astype(int)].mean()


_FUNCTIONS: dict[str, Callable[..., Traced]] = {
    "concatenate": lambda parts: apply("Concat", *parts, axis=0),
    "stack": lambda parts: apply("Concat", *(traced(one).reshape(1) for one in parts), axis=0),
    "cumsum": lambda values: apply("CumSum", values, np.array(0)),
    "vecdot": lambda one, two: (one * two).sum(-1),
    "where": _Either,
    "sort": lambda values: apply("TopK", values, apply("Shape", values), largest=0),
    "take": lambda values, at, axis: apply("Gather", values, np.array(at), axis=axis),
    "median": _median,
    "ones_like": lambda values: 0 * values + 1,
}
