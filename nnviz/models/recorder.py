"""The one recorder of a pass. It names the calls, joins those that carry on, and hooks them.

A framework calls each layer within `recorder.inside(...)`, and then hands it the `Call`.
"""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnviz.core.arrays import Array
from nnviz.core.convert import as_shaped
from nnviz.core.errors import UserError
from nnviz.core.hooks import GateEvent, GateHook
from nnviz.core.listing import long_list
from nnviz.models.call import Call, Replaced, results_of
from nnviz.models.checking import PRECISIONS, verify
from nnviz.models.structure import shadow as sh
from nnviz.models.structure.attention_shadows import is_unmasked
from nnviz.models.structure.follower import Follower, Making, Mark

T = TypeVar("T")
ModelHooks = Mapping[str, Mapping[str, GateHook]]
OUTPUT = "output"  # A layer without gates takes a hook of this name, on all that it returns.
# One cell may serve this many sequences in turn. Looking further back would take quadratic time.
_MOST_INTERLEAVED = 64


@dataclass(eq=False)
class StackFrame:
    """A call that has begun. If others begin within it, it is a block and not a layer."""

    name: str
    is_a_layer: bool = False  # Whatever it calls is then only a part of it, and is not watched.
    has_parts: bool = False
    listed_as: str = ""  # A block gets its name in the run, such as "encoder#2", when it ends.


class ListedCall(NamedTuple):
    call: Call
    within: tuple[str, ...]  # These are the blocks around it, from the outermost.


@dataclass
class _Chain:
    """Calls of one layer, each of which starts from the state that the one before it ended on."""

    name: str
    within: Sequence[StackFrame]
    calls: list[Call] = field(default_factory=list)
    steps: int = 0  # They are counted only under hooks, which are told the step.


class Recorder:
    def __init__(self, hooks: ModelHooks, keeps: bool = True, follows: bool = True) -> None:
        self.hooks = hooks
        self.keeps = keeps  # An experiment needs only the model's output.
        self.follows = keeps and follows
        self.follower = Follower([])  # A framework that can follow its arrays puts its own here.
        self.notes: list[str] = []  # What a framework must tell the user about the whole pass.
        self.replaced_outputs: list[str] = []  # A hook gave these layers another output.
        self.output_marks: list[Mark] = []  # There is one for each array of the model's output.
        self.failure: Exception | None = None  # This error is nnviz's or a hook's, not the model's.
        self.latest = ""  # This is the run's name for the call that was added last.
        self.saw_another_thread = False
        self._is_trail_lost = False  # Since `carry_over`, a hook may have mixed in anything.
        self._thread = threading.get_ident()
        self._frames: list[StackFrame] = []
        self._chains: list[_Chain] = []
        self._blocks: list[_Chain] = []
        self._block_calls: Counter[str] = Counter()
        self._by_layer: dict[str, list[_Chain]] = {}
        self._made: dict[Hashable, Any] = {}
        self.hooked = set(map(module_name, hooks))

    def wants(self, name: str) -> bool:
        """Whether this layer's calls matter. A framework may skip the others."""
        return self.keeps or name in self.hooked

    def is_listening(self) -> bool:
        """Another thread's call of the model is neither recorded nor hooked."""
        is_ours = threading.get_ident() == self._thread
        self.saw_another_thread |= not is_ours
        return is_ours

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """A layer that is called many times gets one twin."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    @property
    def innermost(self) -> str | None:
        return self._frames[-1].name if self._frames else None

    @property
    def is_within_a_layer(self) -> bool:
        return bool(self._frames) and self._frames[-1].is_a_layer

    @contextmanager
    def inside(self, name: str, is_a_layer: bool = False) -> Iterator[StackFrame]:
        if self._frames:
            self._frames[-1].has_parts = True
        self._frames.append(frame := StackFrame(name, is_a_layer))
        try:
            yield frame
        finally:
            self._frames.pop()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """For nnviz's own work in the middle of a pass. A framework may reword its errors."""
        try:
            with self.follower.paused():
                yield
        except Exception as error:
            self.failure = self.failure or error
            raise

    def add_block(self, frame: StackFrame, call: Call) -> None:
        """Only a block's output is kept. The model itself is no block."""
        if frame.name and self.keeps:
            call = replace(call, input=None, results=call.results[:1])
            self._block_calls[frame.name] += 1
            frame.listed_as = _numbered(frame.name, self._block_calls[frame.name])
            self._blocks.append(_Chain(frame.listed_as, list(self._frames), [call]))

    def add(
        self, call: Call, results: Sequence[Any] = (), is_part: bool = True
    ) -> list[Array] | None:
        """`results` are the framework's own arrays. If hooks changed the call, this returns the
        values that the model must go on with instead. A function is no part of the module that
        calls it, which so stays a layer.
        """
        if self._frames and is_part:
            self._frames[-1].has_parts = True
        chain = self._chain_for(call)
        if hooks := self.hooks.get(chain.name):
            call = self._under_hooks(call, chain, hooks)
        chain.calls.append(call)
        self.latest, making = chain.name, call.mark.making
        # What a plain box made of an earlier layer's result may be known operator by operator.
        if self.follows and (
            making.layer is None or (call.recipe and not call.recipe.twin.only_moves)
        ):
            for each in results:
                self.follower.set_making(each, Making(making.form, chain.name))
        return list(call.results) if hooks else None

    def carry_over(self, old: Sequence[Any], new: Sequence[Any]) -> None:
        """The framework calls this once it has put a hook's results in place of a layer's."""
        for before, after in zip(old, new, strict=True) if self.follows else ():
            shadow, making = self.follower.mark_of(before)
            if self._is_trail_lost:
                shadow = sh.mixed([shadow, self.follower.lose("a hook", [Mark(shadow)]).shadow])
            self.follower.set_mark(after, Mark(shadow, making))
        self._is_trail_lost = False

    def _chain_for(self, call: Call) -> _Chain:
        chains = self._by_layer.setdefault(call.name, [])
        if call.recipe and call.recipe.states:
            for chain in chains[: -_MOST_INTERLEAVED - 1 : -1]:
                if _carries_on(chain.calls[-1], call):
                    return chain
        chains.append(_Chain(_numbered(call.name, len(chains) + 1), list(self._frames)))
        self._chains.append(chains[-1])
        return chains[-1]

    def _under_hooks(self, call: Call, chain: _Chain, hooks: Mapping[str, GateHook]) -> Call:
        is_on_output = call.is_attention and OUTPUT in hooks
        if call.recipe is None or not call.recipe.twin.hookable() or is_on_output:
            hooked = _with_output_hook(call, chain.name, hooks)
            if hooked is not call:
                self.replaced_outputs.append(chain.name)
                self._is_trail_lost = True
            return hooked
        if self.keeps and (verdict := verify(call)).trace is None:
            raise UserError(f"{chain.name!r} cannot be opened, so it has no gates. {verdict.cause}")
        recipe, trace = call.recipe.hooked(list(hooks.items()), chain.steps)
        chain.steps += trace.steps
        if self.follows and is_unmasked(trace):
            call, self._is_trail_lost = replace(call, mark=self.follower.unknown()), True
        return replace(call, recipe=recipe, results=results_of(trace, call), trace=None)

    def blocks(self) -> dict[str, ListedCall]:
        return dict(map(_listed, self._blocks))

    def calls(self) -> dict[str, ListedCall]:
        """One call for each name of the run, in the order of their first calls."""
        names = [chain.name for chain in self._chains]
        for name in self.hooks:
            if name not in names:
                raise UserError(
                    f"hooks names {name!r}, but the layers that ran are {long_list(names)}."
                )
        return dict(map(_listed, self._chains))


def _numbered(name: str, call: int) -> str:
    return name if call == 1 else f"{name}#{call}"


def module_name(name: str) -> str:
    """For "decoder#2", which is that module's second call, it is "decoder"."""
    return name.partition("#")[0]


def _listed(chain: _Chain) -> tuple[str, ListedCall]:
    within = tuple(frame.listed_as for frame in chain.within if frame.listed_as)
    return chain.name, ListedCall(_joined(chain.calls), within)


def _with_output_hook(call: Call, name: str, hooks: Mapping[str, GateHook]) -> Call:
    if len(hooks) > 1 and call.recipe and call.is_attention:
        raise UserError(f"{name!r} takes a hook on {OUTPUT!r} or on what lies within it, not both.")
    if list(hooks) != [OUTPUT]:
        raise UserError(
            f"{name!r} is a {call.kind} with no gates that nnviz can open, so the only hook that "
            f"it takes is {OUTPUT!r}. {call.doubt}".strip()
        )
    output = call.results[0]
    new = hooks[OUTPUT](GateEvent(OUTPUT, 0, False, 0, output.copy()))
    if new is None:
        return call
    changed = as_shaped(new, f"The result of the hook on {name!r}", output).copy()
    doubt = call.doubt if call.attends else ""
    return replace(call, results=[changed, *call.results[1:]], recipe=None, doubt=doubt, trace=None)


def _carries_on(before: Call, call: Call) -> bool:
    old, new = before.recipe, call.recipe
    if old is None or new is None or old.present is not None or new.present is not None:
        return False
    if old.twin is not new.twin or len(new.states) != len(final_states := before.final_states):
        return False
    # A hooked state is rounded to the model's number type before the next call gets it.
    rounding = PRECISIONS[call.precision].rounding
    for given, ended in zip(new.states, final_states, strict=True):
        if given.shape != ended.shape:
            return False
        is_same = given.dtype == ended.dtype and given.tobytes() == ended.tobytes()
        if not is_same and not np.allclose(given, ended, rounding, rounding * 1e-4, equal_nan=True):
            return False
    try:
        inputs = new.twin.joined_steps([old.input, new.input])
        if before.results[0].shape != call.results[0].shape:
            new.twin.joined_steps([before.results[0], call.results[0]])
    except ValueError:
        return False  # A subclass may take or return shapes that form no sequence.
    return inputs is not None


def _joined(calls: list[Call]) -> Call:
    recipes = [call.recipe for call in calls if call.recipe]
    if len(recipes) < 2:
        return calls[0]
    twin, last = recipes[0].twin, calls[-1]
    x = twin.joined_steps([recipe.input for recipe in recipes])
    output = twin.joined_steps([call.results[0] for call in calls])
    assert x is not None
    assert output is not None
    replaced: Replaced = {}
    first_step = 0
    for recipe in recipes if any(each.replaced for each in recipes) else ():
        replaced |= {(*key[:3], first_step + key[3]): v for key, v in recipe.replaced.items()}
        first_step += recipe.trace().steps
    recipe = replace(recipes[0], input=x, joined=True, replaced=replaced)
    results, mark = [output, *last.final_states], _joined_mark(calls, output.shape)
    return replace(last, input=x, results=results, recipe=recipe, mark=mark, trace=None)


def _joined_mark(calls: list[Call], shape: tuple[int, ...]) -> Mark:
    first = calls[0].results[0].shape
    if len(first) < len(shape):  # A cell's steps are stacked.
        parts, axis = [(call.mark.shadow, 1) for call in calls], 0
    else:
        axis = next(axis for axis, size in enumerate(shape) if size != first[axis])
        parts = [(call.mark.shadow, call.results[0].shape[axis]) for call in calls]
    return Mark(sh.concatenated(parts, len(shape), axis), calls[-1].mark.making)
