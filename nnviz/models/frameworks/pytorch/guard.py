"""Running a PyTorch model in eval mode, and leaving it exactly as it was."""

import copy
import sys
from contextlib import suppress
from functools import partial
from typing import Any

from nnviz.models.frameworks.borrowing import Undo, keep_attributes
from nnviz.models.frameworks.pytorch.tensors import loaded_torch


def is_script(module: Any) -> bool:
    return isinstance(module, loaded_torch().jit.ScriptModule)


def borrowed(model: Any, undo: Undo) -> Any:
    """The model to call. `undo` takes back whatever a pass changes in it, and any new hooks."""
    torch = loaded_torch()
    # TorchScript keeps its attributes out of Python's reach, so it runs as a copy.
    if is_script(model):
        model = copy.deepcopy(model)
    every = list(model.modules())
    modules = [module for module in every if not is_script(module)]
    for module in modules:
        keep_attributes(module, undo)
        _keep_values(module, undo)
    for module in modules if len(modules) < len(every) else ():
        scripts = {name: each for name, each in module._modules.items() if is_script(each)}
        module._modules.update(copy.deepcopy(scripts))
    if not all(map(_is_plainly_in_eval_mode, every)):
        # A model may override train() to do more than set a flag, so that is undone by a call too.
        undo.append(partial(_set_mode, model, getattr(model, "training", False)))
        with suppress(NotImplementedError):  # The mode of a program from torch.export is fixed.
            model.eval()
    stop_gradients(undo)
    keep_random_state(undo)
    compute_exactly(undo)
    for module in modules:
        if isinstance(module, torch.nn.DataParallel):
            # Its copies would run on threads of their own.
            module.device_ids = module.device_ids[:1]
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        # Compiled code calls no hooks, so the model runs as the Python that it was written in.
        undo.append(partial(torch.compiler.set_stance("force_eager").__exit__, None, None, None))
    return model


def stop_gradients(undo: Undo) -> None:
    torch = loaded_torch()
    undo.append(partial(torch.set_grad_enabled, torch.is_grad_enabled()))
    torch.set_grad_enabled(False)


def keep_random_state(undo: Undo) -> None:
    torch = loaded_torch()
    undo.append(partial(torch.set_rng_state, torch.get_rng_state()))
    if torch.cuda.is_initialized():
        undo.append(partial(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all()))
    if torch.backends.mps.is_available():
        undo.append(partial(torch.mps.set_rng_state, torch.mps.get_rng_state()))


def compute_exactly(undo: Undo) -> None:
    backends = loaded_torch().backends
    # The fast path skips a Transformer's layers, and hands them nested tensors.
    undo.append(partial(backends.mha.set_fastpath_enabled, backends.mha.get_fastpath_enabled()))
    backends.mha.set_fastpath_enabled(False)
    # On a GPU, TF32 keeps 10 bits of each number, and rounds past the tolerance of float32.
    cudnn, is_newer = backends.cudnn, hasattr(backends.cudnn, "conv")
    name, off = ("fp32_precision", "ieee") if is_newer else ("allow_tf32", False)
    for flag in backends.cuda.matmul, *((cudnn.conv, cudnn.rnn) if is_newer else (cudnn,)):
        undo.append(partial(setattr, flag, name, getattr(flag, name)))
        setattr(flag, name, off)


def _is_plainly_in_eval_mode(module: Any) -> bool:
    """Whether eval() would do nothing to it. Each trial of an experiment would pay for the call."""
    plain = loaded_torch().nn.Module
    methods = [getattr(each, "__func__", None) for each in (module.train, module.eval)]
    return methods == [plain.train, plain.eval] and not getattr(module, "training", True)


def _set_mode(model: Any, is_training: bool) -> None:
    with suppress(NotImplementedError):
        model.train(is_training)


def _keep_values(module: Any, undo: Undo) -> None:
    held = [*vars(module).values(), *module._buffers.values()]
    if getattr(module, "max_norm", None):  # Such an Embedding rescales the rows that it reads.
        held += module._parameters.values()
    tensor_type = loaded_torch().Tensor
    for each in held:
        if issubclass(type(each), tensor_type) and not each.is_sparse:
            undo.append(partial(put_back, each, each.detach().clone()))


def put_back(tensor: Any, values: Any) -> None:
    if tensor.shape != values.shape:
        tensor.data = values.clone()  # The same values may have to be put back again.
    elif not tensor.equal(values):
        tensor.data.copy_(values)
