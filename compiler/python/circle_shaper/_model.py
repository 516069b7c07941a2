"""The Model. Edits go through the library's pipeline, which shares them out in a bundle."""

import html
import json
import logging
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, Self, TypeVar

from . import _arguments as arguments
from . import _core, _info
from ._arguments import Choices, Format, Keys, Names, Path, Shapes
from ._errors import CompilerBug, Error, ModelError, ModelWarning, UsageError, needing_litert
from ._info import Tensor

Source = Path | bytes | bytearray | memoryview
_Result = TypeVar("_Result")

_LOG = logging.getLogger("circle_shaper")


def _warn(messages: Iterable[str]) -> None:
    """Attributes them to the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "contextlib"):
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, ModelWarning, stacklevel=level)


def _check_budget(budget: int) -> None:
    if not (hasattr(budget, "__index__") and 0 < budget <= 2**60):
        raise UsageError(f"a budget is a positive whole number of bytes, not {budget!r}")


def load(
    source: Source,
    *,
    strict: bool = False,
    trust_declared: bool = False,
    trace: bool = False,
    map_file: bool = False,
) -> "Model":
    """Reads a Circle, TFLite or text model, or a .litertlm or .task bundle.

    Args:
        source: A path, or the file's bytes.
        strict: Refuse a model whose parts disagree, instead of warning.
        trust_declared: Keep stored dimensions where inference finds none.
        trace: Log each visit of an operator to the logger "circle_shaper", at level DEBUG.
        map_file: Map the file instead of reading it, so that weights take no memory. Nothing but
            `Model.save` may then write to it while the model is in use.
    """
    return Model(
        source, strict=strict, trust_declared=trust_declared, trace=trace, map_file=map_file
    )


def _choices(given: Choices) -> list[_core.Choice]:
    return list(map(_core.Choice, arguments.choices(given)))


class Model:
    """A model or a bundle, as `load` returns it.

    Methods change it in place, and one that raises leaves it as it was; `copy.copy` gives an
    independent model. They release the GIL; calls on one Model take turns. A tensor is given by a
    Tensor, its name, its name in a signature, "#index", or in most edits a glob.
    `signatures` limits an edit to these entry points, as the command's --signature does.
    """

    _is_quiet = False
    _selected = ""
    _is_only_selected = False

    def __init__(
        self,
        source: Source,
        *,
        strict: bool = False,
        trust_declared: bool = False,
        trace: bool = False,
        map_file: bool = False,
    ) -> None:
        settings = self._start((strict, trust_declared, trace, map_file))
        if isinstance(source, bytes | bytearray | memoryview):
            self._model = _core.Model.from_bytes(bytes(source), settings)
        else:
            self._model = _core.Model.load(arguments.file_name(source), settings)
        self._is_bundle = bool(self.bundled_models)

    def _start(self, options: tuple[bool, bool, bool, bool]) -> _core.Settings:
        """Sets up what no two models share."""
        self._options = options
        self._lock = threading.RLock()
        self._messages = _core.Messages()
        self._is_broken = False
        return _core.Settings.make(self._messages, *options)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        with self._using() as model:
            vars(twin).update(vars(self))
            twin._model = model.copy(twin._start(self._options))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    @contextmanager
    def _using(self) -> Iterator[_core.Model]:
        said: list[str] = []
        try:
            with self._lock:
                if self._is_broken:
                    raise CompilerBug("this model has met an internal error; load it again")
                if self._messages.is_in_handler:
                    raise UsageError("a signal's handler cannot use the model that it interrupts")
                try:
                    yield self._model
                except CompilerBug:
                    self._is_broken = True
                    raise
                finally:
                    said = self._messages.take_warnings()
                    for line in self._messages.take_traces():
                        _LOG.debug("%s", line)
        finally:
            if not self._is_quiet:
                _warn(said)

    @contextmanager
    def _using_each(self) -> Iterator[Iterator[_core.Model]]:
        """Selects each model of a bundle in turn. A plain model counts as the only one."""

        def each(model: _core.Model) -> Iterator[_core.Model]:
            for name in model.bundled_models() or [""]:
                if name:
                    model.select_model(name)
                yield model

        with self._using() as model:
            try:
                yield each(model)
            finally:
                if self._is_bundle:
                    model.select_model(self._selected)

    def _compile(
        self, signatures: Keys = (), part: Path | bytes | None = None, /, **options: object
    ) -> _core.PipelineResult:
        pipeline = _core.Pipeline()
        pipeline.signatures = arguments.names(signatures)
        if self._is_only_selected and "replace_model" not in options:
            pipeline.model = self._selected
        for name, value in options.items():
            setattr(pipeline, name, value)
        if isinstance(part, bytes):
            pipeline.set_part_contents(part)
        return self._as_one_edit(lambda model: model.compile(pipeline))

    def _as_one_edit(self, edit: Callable[[_core.Model], _Result]) -> _Result:
        """Undoes it if it raises, also where that is for one of its warnings."""
        results: list[_Result] = []

        def run() -> None:
            with self._using() as model:
                results.append(edit(model))

        with self._using() as model:
            model.transact(run)
        return results[0]

    def _name_of(self, given: str | Tensor) -> str:
        """A Tensor goes by its name, which outlasts edits, unless that would find another one."""
        if isinstance(given, str):
            return given
        plain = given.name or f"#{given.subgraph}:{given.index}"
        if self._is_bundle:  # The models of a bundle have only names in common.
            return plain
        try:
            with suppress(UsageError):
                named = self.tensor(given.name)
                if (named.subgraph, named.name) == (given.subgraph, given.name):
                    return given.name
            found = [t.index for t in self.tensors(given.subgraph) if t.name == given.name]
        except ModelError:  # The caller may be about to undo what makes inference fail.
            return plain
        if given.index in found:
            return f"#{given.subgraph}:{given.index}"
        if given.name and len(found) == 1:
            return f"#{given.subgraph}:{found[0]}"
        raise UsageError(
            f"subgraph {given.subgraph} has no tensor {given.name!r} at index {given.index}; "
            "ask for it again after an edit"
        )

    def _names_of(self, given: Names) -> list[str]:
        return list(map(self._name_of, [given] if isinstance(given, str | Tensor) else given))

    # Bundles and signatures.

    @property
    def bundled_models(self) -> list[str]:
        """The names of the models in a bundle; empty for a plain model."""
        with self._using() as model:
            return model.bundled_models()

    def select_model(self, name: str, *, only: bool = False) -> None:
        """Picks the model of a bundle that queries describe, and that `save("x.tflite")` writes.

        Edits apply to the whole bundle, or with `only` to this model, as the command's --model.
        """
        with self._using() as model:
            model.select_model(name)
            self._selected, self._is_only_selected = name, only and bool(name)

    def replace_model(self, name: str, path: Path) -> None:
        """Checks the model in this file, puts it into the bundle, and updates the metadata."""
        self._compile(replace_model=[_core.Replacement(name, arguments.file_name(path))])

    def select_signature(self, key: str) -> None:
        """Picks the entry point that `inputs`, `outputs` and edits refer to."""
        with self._using() as model:
            model.select_signature(key)

    # Resizing.

    def resize(
        self,
        shapes: Shapes,
        *,
        signatures: Keys = (),
        choose: Choices = (),
        example: tuple[Any, Any] | None = None,
        rtol: float = 1e-3,
    ) -> None:
        """Gives inputs new shapes, and updates the constants that hold the old ones.

        Args:
            shapes: {"image": [1, "h", "w", 3]}, or a list with a shape for each input. A dimension
                is an int, a name for a dynamic one, or None. Input names may be globs.
            signatures: By default the selected one, or else all.
            choose: Answers by the ids of their questions, or "likely", or a list such as
                ["pool-8166=ceil", "likely"].
            example: The inputs and outputs of one run of the original network at other sizes than
                the model has. Each is an array, a list or a dictionary by name. The answers that
                reproduce it on LiteRT are taken. Needs circle-shaper[compare].
            rtol: How far an output may be from the example's, as a share of its largest value.

        Raises:
            OpenQuestions: The file does not determine the result.
            ModelError: The model cannot have these shapes, or no answers reproduce the example.
        """
        lists = [_core.ShapeList(arguments.new_shapes(shapes))]
        keys, chosen = arguments.names(signatures), arguments.choices(choose)

        def resize(model: Model, choices: list[str]) -> None:
            model._compile(keys, resize=lists, choose=_choices(choices))

        if example is None:
            return resize(self, chosen)
        with needing_litert("an example"):
            from ._example import resize_by_example
        with self._lock:
            resize_by_example(self, resize, chosen, example, keys, rtol)

    def set_input_shapes(
        self, shapes: Shapes, *, signatures: Keys = (), keep_constants: bool = False
    ) -> None:
        """Gives inputs shapes, as for `resize`, but changes no constant.

        The next query infers again, and only as far as the change reaches. If it raises, give
        other shapes. The model is not written while it has `changed_meanings`, unless the last
        call says `keep_constants`, which asks for what LiteRT's own resize does.
        """
        new = arguments.new_shapes(shapes)
        with self._using() as model:
            if self._is_bundle or signatures:
                self._compile(signatures, input_shapes=[_core.ShapeList(new)])
            else:
                model.set_input_shapes_to(new)
            model.keep_constants(keep_constants)

    def set_input_values(self, input: str | Tensor, values: Sequence[int] | None) -> None:
        """Says what an integer input holds in one run. None, as `save` needs, takes that back."""
        with self._using() as model:
            model.set_input_values(self._name_of(input), values)

    def rebatch(
        self, batch: int | str | None, *, signatures: Keys = (), choose: Choices = ()
    ) -> None:
        """Changes a fixed batch size to another, or with a name or None to a dynamic one."""
        self._compile(signatures, rebatch=arguments.dimension(batch), choose=_choices(choose))

    def dynamic_batch_to_single_batch(self, *, signatures: Keys = ()) -> None:
        """Makes each input's first dimension 1 where it is dynamic."""
        self._compile(signatures, dynamic_batch_to_single_batch=True)

    def freeze_input(self, input: str | Tensor, values: Any, *, signatures: Keys = ()) -> None:
        """Turns an input into a constant. `values` is a number, nested lists or a NumPy array."""
        text = arguments.literal(values)
        self._compile(signatures, freeze_input=[_core.FrozenInput(self._name_of(input), text)])

    def assume(self, conditions: str, *, signatures: Keys = ()) -> None:
        """Says what holds of the dimensions: "seq<=512, h%32==0". If it raises, nothing is kept."""

        def assume_and_infer(_: _core.Model) -> None:
            self._compile(signatures, assume=[conditions])
            with self._using_each() as models:
                for model in models:
                    model.infer()

        self._as_one_edit(assume_and_infer)

    def retract(self, conditions: str | None = None) -> None:
        """Takes back one of `assumptions`, or all. Edits that have relied on them stay."""
        with self._using_each() as models:
            found = conditions is None
            for model in models:
                if conditions is None or conditions in model.assumptions():
                    model.retract(conditions)
                    found = True
        if not found:
            raise UsageError(f"{conditions!r} is not assumed")

    # Language models.

    def set_context(
        self, tokens: int, *, prefill: int | Iterable[int] = (), choose: Choices = ()
    ) -> list[str]:
        """Makes the caches, masks and metadata of a language model hold this many tokens.

        `prefill` is as for `set_prefill`. Returns the lines that the command prints.
        """
        return self._edit_language_model(
            choose, context=arguments.length(tokens), prefill=arguments.lengths(prefill)
        )

    def set_prefill(self, lengths: int | Iterable[int], *, choose: Choices = ()) -> list[str]:
        """Leaves prefill signatures of exactly these lengths. Returns as `set_context` does."""
        if not (wanted := arguments.lengths(lengths)):
            raise UsageError("no prefill length is given")
        return self._edit_language_model(choose, prefill=wanted)

    def make_context_dynamic(self, *, choose: Choices = ()) -> list[str]:
        """Lets the cache grow with the chat, on the CPU. Returns as `set_context` does."""
        return self._edit_language_model(choose, dynamic_context=True)

    def _edit_language_model(self, choose: Choices, **options: object) -> list[str]:
        return self._compile((), choose=_choices(choose), **options).language

    @property
    def language_model(self) -> _info.LanguageModel | None:
        """Its context, prefill lengths and cache; None if this is no language model."""
        with self._using() as model:
            found = model.language_model()
        return None if found is None else _info.language_model_of(found)

    def overview(self) -> str:
        """A few lines on a bundle: its sections, signatures, weights, context and cache."""
        with self._using() as model:
            return model.overview()

    # Rewriting.

    def optimize(
        self,
        level: int = 2,
        *,
        target: str | None = None,
        format: Literal["circle", "tflite"] | None = None,
        enable: str | Iterable[str] = (),
        disable: str | Iterable[str] = (),
        fuse_transpose_conv_activation: bool = False,
    ) -> _info.Optimization:
        """Applies rewrites, and for a target lowers the operators that it lacks.

        Args:
            level: 2 for a smaller and faster model, 1 for circle2circle's set, or 0 for none.
            target: "litert", "litert:2.14", "gpu", "litert-lm", "mediapipe", "micro", "ethos-u",
                "onert" or "luci". Later edits keep to it, and `save` refuses what does not run
                there; see `target_fit`.
            format: The format that the model will be saved in; by default its `format`.
            enable: More rewrites, by their names in `available_rewrites`.
            disable: Rewrites to leave out.
            fuse_transpose_conv_activation: Let TRANSPOSE_CONV keep a fused activation.
        """
        if level not in (0, 1, 2):
            raise UsageError(f"the level is 0, 1 or 2, not {level!r}")
        rewrites = _core.Rewrites()
        rewrites.o1, rewrites.o2 = level == 1, level == 2
        rewrites.names = arguments.names(enable)
        rewrites.left_out = arguments.names(disable)
        rewrites.output_format = arguments.file_format(format)
        rewrites.fuse_transpose_conv_activation = fuse_transpose_conv_activation

        def rewrite_and_judge(_: _core.Model) -> _core.PipelineResult:
            result = self._compile(rewrites=rewrites, target=target)
            with self._using_each() as models:
                left = [line for model in models for line in model.target_fit().left_to_cpu]
            if left and target is not None:
                _warn(["\n  ".join([f"{target} leaves operators to the CPU", *left])])
            return result

        result = self._as_one_edit(rewrite_and_judge)
        return _info.Optimization(
            {each.rewrite: each.count for each in result.fired},
            {each.rewrite: each.count for each in result.lowerings},
            tuple(result.notes),
        )

    def sparsify(
        self,
        tensor: str | Tensor,
        *,
        dimensions: str = "",
        block_size: Sequence[int] = (),
        block_map: Sequence[int] = (),
        traversal_order: Sequence[int] = (),
        format: Literal["circle", "tflite"] | None = None,
    ) -> None:
        """Stores a constant without its zeros.

        `dimensions` has "d" for each dense dimension and "s" for each sparse one, as in "d,s".
        `format` is as for `optimize`, and the rest as the command's --sparsify_* options.
        """
        how = _core.Sparsity()
        how.tensor, how.format = self._name_of(tensor), dimensions
        how.block_size, how.block_map = list(block_size), list(block_map)
        how.traversal_order = list(traversal_order)
        self._compile(sparsify=how, rewrites=_only_format(format))

    def plan_memory(
        self, budget: int | None = None, *, format: Literal["circle", "tflite"] | None = None
    ) -> list[str]:
        """Orders the operators and places the tensors for the smallest arena; see `memory_plan`.

        A `budget` bounds just the tensors, where `fit_arena` bounds all. Of a dynamic model, it
        finds the largest dimension that fits. Returns what the command prints.
        """
        if budget is not None:
            _check_budget(budget)
        rewrites = _only_format(format)
        return self._compile(plan_memory=True, memory_budget=budget, rewrites=rewrites).memory

    def fit_arena(
        self,
        budget: int,
        *,
        build: Literal["host64", "arm32", "cmsis_nn", "cmsis_nn_any"] | None = None,
    ) -> list[str]:
        """Plans, and computes layers in strips until TFLite Micro's whole arena fits, or raises.

        `budget` is in bytes, and holds for one `build` or else for the first three. The model
        keeps it, and later edits meet it again or raise. Returns what the command prints.
        """
        _check_budget(budget)
        return self._compile(arena_budget=budget, arena_for=build).memory

    def drop_budget(self) -> None:
        """Drops the budget that the model keeps from `fit_arena` or `plan_memory`."""
        self._compile(drop_budget=True)

    def generate_profile_data(self) -> None:
        """Stores which of the present operators each operator comes from after later edits."""
        self._compile(generate_profile_data=True)

    def annotate(self) -> None:
        """Stores the JSON report in the saved model, whose dimensions then keep their names."""
        self._compile(annotate=True)

    # Quantising.

    def quantize(
        self,
        mode: Literal["int8", "int4", "float16", "static-int8", "static-int16"],
        *,
        skip: str | Iterable[str] = (),
        target: str | None = None,
        format: Literal["circle", "tflite"] | None = None,
    ) -> list[str]:
        """Quantises the layers. Returns what the command prints; `report` has each layer.

        Args:
            mode: The static ones need `calibrate` first, which also makes the others more exact.
            skip: Each is "GLOB" or "GLOB:MODE", for the layers whose result or weights have that
                name.
            target: As for `optimize`. By default it is the one that the model has.
            format: As for `optimize`.
        """
        how = _core.Quantizing(mode, arguments.names(skip))
        return self._compile(quantize=how, target=target, rewrites=_only_format(format)).quantized

    def calibrate(self, samples: Any, *, signature: str | None = None) -> list[str]:
        """Runs the model on LiteRT, and records what `quantize` needs.

        Needs circle-shaper[compare]. Returns what `python -m circle_shaper calibrate` prints.

        Args:
            samples: An array for each input, by name, with one more axis in front; the path of
                such an .npz file; or any iterable of single samples.
            signature: Run only this one, instead of all whose inputs the samples have.
        """
        with needing_litert("calibrate"):
            from ._calibrate import calibrate
        return calibrate(self, samples, signature=signature)

    def _calibration_points(self) -> list[tuple[int, int, int]]:
        with self._using() as model:
            return [(p.subgraph, p.tensor, p.channels) for p in model.calibration_points()]

    def _record(self, observations: Iterable[tuple[Any, ...]]) -> None:
        with self._using() as model:
            model.record([_core.Observation(*each) for each in observations])

    # Surgery.

    def cut(self, *, inputs: Names = (), outputs: Names = (), signatures: Keys = ()) -> list[str]:
        """Makes these tensors the inputs or the outputs. Returns a line for each new input."""
        first, last = self._names_of(inputs), self._names_of(outputs)
        if not first and not last:
            raise UsageError("a cut needs inputs or outputs")
        return self._compile(signatures, change_inputs=first, change_outputs=last).new_ports

    def select_operators(
        self, operators: str | Iterable[int | _info.Operator], *, signatures: Keys = ()
    ) -> list[str]:
        """Keeps just these operators, as in range(3, 18) or "3-17,20". Returns as `cut` does."""
        if not isinstance(operators, str):
            given = list(operators)
            subgraphs = {op.subgraph for op in given if isinstance(op, _info.Operator)}
            if subgraphs and not signatures and subgraphs != {t.subgraph for t in self.outputs}:
                raise UsageError("the operators are not all in the selected signature's subgraph")
            indices = (op.index if isinstance(op, _info.Operator) else op for op in given)
            operators = ",".join(map(str, indices))
        return self._compile(signatures, select_operators=operators).new_ports

    def keep_signatures(self, keys: str | Iterable[str]) -> None:
        """Drops the other signatures. The first becomes subgraph 0."""
        if not (kept := arguments.names(keys)):
            raise UsageError("no signature is given")
        self._compile(keep_signatures=kept)

    def rename(self, names: Mapping[str, str], *, signatures: Keys = ()) -> None:
        """Renames tensors, inputs, outputs and signatures, all at once: {"old": "new"}."""
        renamings = [_core.Renaming(old, new) for old, new in names.items()]
        self._compile(signatures, rename=[_core.RenamingList(renamings)])

    def set_input_type(self, type: str | Mapping[str, str], *, signatures: Keys = ()) -> list[str]:
        """Gives a quantised model "float32", "int8", "uint8" or "int16" inputs.

        "int32" narrows INT64 ones. A mapping gives types by name. Returns a line for each input,
        with its scale.
        """
        return self._compile(signatures, input_type=arguments.typed_ports(type)).new_ports

    def set_output_type(self, type: str | Mapping[str, str], *, signatures: Keys = ()) -> list[str]:
        """As `set_input_type`, for the outputs."""
        return self._compile(signatures, output_type=arguments.typed_ports(type)).new_ports

    def sort_by_signature(self) -> None:
        """Orders inputs and outputs by their names in the signatures, as tflite2circle does."""
        self._compile(sort_by_signature=True)

    def expose_state(self) -> list[str]:
        """Turns the state that lasts between calls into inputs and outputs, and describes those."""
        return self._compile(expose_state=True).new_ports

    def strip(self) -> None:
        """Drops debug metadata, and the names of all tensors but the inputs and outputs."""
        self._compile(strip=True)

    def set_option(self, where: str | Tensor, /, **options: Any) -> None:
        """Sets options of the operators of a kind, or with this result: ("SOFTMAX", beta=0.5).

        A member of an enum is given by its name. Shapes follow.
        """
        place = self._name_of(where)
        texts = {n: v if isinstance(v, str) else arguments.literal(v) for n, v in options.items()}
        self._compile(set_option=[_core.OptionSetting(place, *each) for each in texts.items()])

    # Joining.

    def prepend(
        self,
        part: "Model | Source",
        /,
        *,
        connect: Mapping[str, str] | None = None,
        signatures: Keys = (),
        **parameters: Any,
    ) -> list[str]:
        """Puts another model in front of this one. Returns a line for each new input or output.

        Args:
            part: A model, a path, a file's bytes, or the name of one of `shipped_parts`.
            connect: {"output": "input"}. Other ports are paired by name, and then in order.
            parameters: Values for inputs of the part, which become constants.
        """
        return self._join("prepend", part, parameters, connect, signatures)

    def append(
        self,
        part: "Model | Source",
        /,
        *,
        connect: Mapping[str, str] | None = None,
        signatures: Keys = (),
        **parameters: Any,
    ) -> list[str]:
        """As `prepend`, behind this one: `append("top_k", k=2)`."""
        return self._join("append", part, parameters, connect, signatures)

    def _join(
        self,
        side: str,
        part: "Model | Source",
        parameters: Mapping[str, Any],
        connect: Mapping[str, str] | None,
        signatures: Keys,
    ) -> list[str]:
        source = _path_or_bytes(part)
        parts = [arguments.part(source, parameters)]
        pairs = [_core.Connections(list(connect.items()))] if connect else []
        return self._compile(signatures, source, connect=pairs, **{side: parts}).new_ports

    def add_signature(self, key: str, model: "Model | Source") -> None:
        """Adds another model as a signature. Weights that both have are stored once."""
        source = _path_or_bytes(model)
        added = _core.NewSignature(key, arguments.part(source, {}))
        self._compile((), source, add_signature=[added])

    # Metadata.

    def normalize(self, mean: float | Iterable[float], std: float | Iterable[float]) -> list[str]:
        """States that the image input takes (pixel - mean) / std, for pixels from 0 to 255.

        Returns a line for a UINT8 input that has got another scale for that.
        """
        how = _core.Normalizing(arguments.numbers(mean), arguments.numbers(std))
        return self._compile(normalize=how).new_ports

    def set_labels(self, labels: Path | Iterable[str], *, output: str = "") -> None:
        """Attaches labels, or those in a file, to this output or to the one with that many."""
        if isinstance(labels, str | os.PathLike):
            given = _core.Labels([], output)
            given.set_path(arguments.file_name(labels))
        else:
            given = _core.Labels(list(labels), output)
        self._compile(labels=[given])

    def drop_metadata(self) -> None:
        """Drops TFLITE_METADATA. The attached files stay."""
        self._compile(drop_metadata=True)

    @property
    def metadata(self) -> dict[str, Any] | None:
        """TFLITE_METADATA, as in the JSON report."""
        with self._using() as model:
            found: dict[str, Any] | None = json.loads(model.metadata())
        return found

    @property
    def attached_files(self) -> dict[str, bytes]:
        """The files in the zip archive that follows the model, such as its labels."""
        with self._using() as model:
            return model.attached_files()

    def extract_files(self, folder: Path) -> list[str]:
        """Writes those into a folder, and returns their paths. No other file is replaced."""
        with self._using() as model:
            return model.extract_files(os.fsdecode(arguments.file_name(folder)))

    # Queries.

    @property
    def format(self) -> str:
        """Either "circle" or "tflite": what the target reads, or else what was loaded."""
        with self._using() as model:
            return model.format().name

    @property
    def inputs(self) -> list[Tensor]:
        """The inputs of the selected signature, or else of subgraph 0."""
        with self._using() as model:
            return list(map(_info.tensor_of, model.inputs()))

    @property
    def outputs(self) -> list[Tensor]:
        """The outputs of the selected signature, or else of subgraph 0."""
        with self._using() as model:
            return list(map(_info.tensor_of, model.outputs()))

    @property
    def signatures(self) -> dict[str, _info.Signature]:
        """The entry points, by key."""
        with self._using() as model:
            return {each.key: _info.signature_of(each) for each in model.signatures()}

    @property
    def subgraph_count(self) -> int:
        """How many subgraphs there are."""
        with self._using() as model:
            return model.subgraph_count()

    @property
    def requirements(self) -> list[_info.Requirement]:
        """What must hold of the dynamic dimensions for the model to run."""
        with self._using() as model:
            return list(map(_info.requirement_of, model.requirements()))

    @property
    def assumptions(self) -> list[str]:
        """What `assume` was given."""
        with self._using() as model:
            return model.assumptions()

    @property
    def size_edits(self) -> list[str]:
        """A line for each constant or option that `resize` and `rebatch` have changed."""
        with self._using() as model:
            return model.size_edits()

    @property
    def questions(self) -> list[_info.Question]:
        """Those that `resize` and `rebatch` have raised, with the answers that were taken."""
        with self._using() as model:
            return list(map(_info.question_of, model.questions()))

    @property
    def changed_meanings(self) -> list[str]:
        """A line for each operator that computes something else after `set_input_shapes`."""
        with self._using() as model:
            return model.changed_meanings()

    @property
    def summary(self) -> _info.Summary:
        """Counts of the tensors in all subgraphs."""
        with self._using() as model:
            counts = model.summary()
        return _info.Summary(counts.tensors, counts.resolved, counts.dynamic, counts.corrected)

    @property
    def target_fit(self) -> _info.TargetFit:
        """What is in the way of the target that `optimize` was given; nothing without one."""
        with self._using() as model:
            fit = model.target_fit()
        return _info.TargetFit(fit.obstacles, fit.left_to_cpu, fit.partitions)

    @property
    def memory_plan(self) -> _info.MemoryPlan | None:
        """The plan that `plan_memory` made or the file has, if any."""
        with self._using() as model:
            plan = model.memory_plan()
        return None if plan is None else _info.memory_plan_of(plan)

    @property
    def arena(self) -> _info.Arena | None:
        """The whole arena that TFLite Micro needs; None unless the target is a microcontroller."""
        with self._using() as model:
            found = model.arena()
        return None if found is None else _info.arena_of(found)

    def tensor(self, name: str | Tensor) -> Tensor:
        """One tensor, as it is now. "#2:7" is tensor 7 of subgraph 2."""
        with self._using() as model:
            return _info.tensor_of(model.tensor(self._name_of(name)))

    def tensors(self, subgraph: int = 0) -> list[Tensor]:
        """All tensors of a subgraph, by index."""
        with self._using() as model:
            return list(map(_info.tensor_of, model.tensors(subgraph)))

    def operators(self, subgraph: int = 0) -> list[_info.Operator]:
        """All operators of a subgraph, by index."""
        with self._using() as model:
            tensors = self.tensors(subgraph)
            return [_info.operator_of(each, tensors) for each in model.operators(subgraph)]

    def cost(self, subgraph: int = 0) -> _info.Cost:
        """What a subgraph costs, with all that it calls."""
        with self._using() as model:
            return _info.cost_of(model.cost(subgraph))

    def report(
        self, kind: Literal["summary", "full", "json", "html", "dot", "causes"] = "summary"
    ) -> str:
        """What --report writes. "full" has every operator, and "causes" only what is dynamic."""
        with self._using() as model:
            return model.report(arguments.member(_core.ReportKind, kind))

    def explain(self, tensor: str | Tensor) -> str:
        """Says where a tensor's dynamic dimensions come from."""
        with self._using() as model:
            return model.explain(self._name_of(tensor))

    def check(self) -> list[str]:
        """A line for each tensor whose stored shape or type is not the inferred one."""
        return self._compile(check=True).differences

    def require_static(self) -> None:
        """Raises ModelError, with the causes, if any tensor is dynamic."""
        with self._using_each() as models:
            for model in models:
                if count := model.summary().dynamic:
                    causes = model.report(_core.ReportKind.causes).strip()
                    raise ModelError(f"dynamic tensors are left: {count}\n{causes}")

    def diff(self, other: "Model | Source") -> list[str]:
        """A few lines on how another model's graph differs from this one; none if it does not."""
        other = other if isinstance(other, Model) else load(other)
        # Two threads that compare the same pair must lock it in the same order.
        first, second = sorted((self, other), key=id)
        with first._using(), second._using():
            return self._model.diff(other._model)

    # Output.

    def save(self, path: Path, format: Format | None = None) -> None:
        """Writes the model, whole or not at all.

        Without a `format`, the extension .circle, .tflite or .txt picks it, or else it is the
        model's own. For the targets "micro" and "ethos-u", .cc and .cpp give C++ source with its
        header, and .h both in one.
        """
        with self._using() as model:
            model.save(arguments.file_name(path), arguments.file_format(format))

    def to_bytes(self, format: Format | None = None) -> bytes:
        """The file that `save` would write. Of a bundle, a `format` gives the selected model."""
        with self._using() as model:
            return model.to_bytes(arguments.file_format(format))

    def to_text(self, *, weights: bool = False) -> str:
        """The text form. It can be loaded again only with its weights."""
        with self._using() as model:
            return model.to_text(weights)

    def __repr__(self) -> str:
        def spelled(tensors: list[Tensor]) -> str:
            return ", ".join(f"{t.name!r}: {t.type} {t.shape}" for t in tensors)

        try:
            return f"<Model {spelled(self.inputs)} -> {spelled(self.outputs)}>"
        except (Error, CompilerBug) as error:
            return f"<Model that fails: {str(error).splitlines()[0]}>"

    def _repr_html_(self) -> str:
        # The sandbox lets the report's script run, but keeps it and its styles from the notebook.
        return (
            '<iframe sandbox="allow-scripts" title="Model report" '
            'style="width:100%;height:640px;border:0" '
            f'srcdoc="{html.escape(self.report("html"))}"></iframe>'
        )


def _path_or_bytes(source: Model | Source) -> Path | bytes:
    if isinstance(source, Model):
        return source.to_bytes()
    return bytes(source) if isinstance(source, bytearray | memoryview) else source


def _only_format(format: Format | None) -> _core.Rewrites:
    rewrites = _core.Rewrites()
    rewrites.output_format = arguments.file_format(format)
    return rewrites
