"""Each bug is found in its layer, and its healthy twin raises no alarm."""

import pickle
import random

import numpy as np
import pytest

import nnviz
from tests.support.bugs import BUGS
from tests.support.torch_models import torch

PRECISIONS = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


def checked(name, broken, dtype):
    torch.manual_seed(0)
    model, args, keywords = BUGS[name].make(broken)
    args = [each.to(dtype) if torch.as_tensor(each).is_floating_point() else each for each in args]
    calls = []
    model.to(dtype).register_forward_pre_hook(lambda *_, add=calls.append: add(1))
    before = state_of(model)
    report = nnviz.check(model, *args, **keywords)
    assert state_of(model) == before
    assert len(calls) == report.passes <= 60
    return report, keywords


def state_of(model):
    held = [getattr(model, name, None) for name in ("held", "source")]
    weights = [each.float().numpy() for each in model.state_dict().values()]
    generators = torch.get_rng_state().numpy(), np.random.get_state(), random.getstate()
    return pickle.dumps([repr(held[0]), held[1], weights, generators, model.training])


@PRECISIONS
@pytest.mark.parametrize("name", BUGS)
def test_the_bug_is_found(name, dtype):
    bug, (report, _) = BUGS[name], checked(name, True, dtype)
    found = {each.kind: each for each in report.findings}
    assert set(found) == {bug.kind, *bug.also}, report
    assert found[bug.kind].layer == bug.layer, report
    assert bug.words in found[bug.kind].message, report


@PRECISIONS
@pytest.mark.parametrize("name", BUGS)
def test_its_twin_is_healthy(name, dtype):
    report, _ = checked(name, False, dtype)
    assert not report.findings
    assert BUGS[name].kind in report.checked, report
