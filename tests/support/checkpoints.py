"""Checkpoints for tests: real ones from PyTorch, and ones put together byte by byte."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest

torch = pytest.importorskip("torch")


def saved(value, legacy=False, **keywords):
    file = io.BytesIO()
    torch.save(value, file, _use_new_zipfile_serialization=not legacy, **keywords)
    return file.getvalue()


def as_npz(arrays, save=np.savez):
    file = io.BytesIO()
    save(file, **{name: np.asarray(array) for name, array in arrays.items()})
    return file.getvalue()


def as_safetensors(state):
    from safetensors.torch import save

    return save({name: tensor.contiguous() for name, tensor in state.items()})


def zipped(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


FORMATS = {
    "zip": saved,
    "legacy": lambda state: saved(state, legacy=True),
    "protocol 5": lambda state: saved(state, pickle_protocol=5),
    "zipped again": lambda state: zipped(members_of(saved(state)), zipfile.ZIP_DEFLATED),
    "safetensors": as_safetensors,
    "npz": as_npz,
    "compressed npz": lambda state: as_npz(state, np.savez_compressed),
}


def around_pickle(pickled, storage=b""):
    return zipped({"model/data.pkl": pickled, "model/data/0": storage})


def conv_view(shape, strides, offset=0, device="cpu", stored=24):
    """A checkpoint whose `weight` is this view of a storage that holds 0, 1, 2 and so on."""
    storage = object()

    class View:
        def __reduce__(self):
            return torch._utils._rebuild_tensor_v2, (storage, offset, shape, strides, False, {})

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return ("storage", torch.FloatStorage, "0", device, 2**40) if value is storage else None

    file = io.BytesIO()
    Pickler(file, 2).dump({"weight": View()})
    return around_pickle(file.getvalue(), np.arange(stored, dtype="<f4").tobytes())


def around_header(header, data=b""):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def assert_computes_like(ours, theirs, shape=None, tolerance=1e-5):
    """Both give the same output for one random input."""
    if shape is None and hasattr(theirs, "in_channels"):
        shape = (2, theirs.in_channels, 11)
    elif shape is None:
        shape = (5, 2, theirs.input_size)[type(theirs).__name__.endswith("Cell") :]
    dtype = next((each.dtype for each in theirs.parameters()), torch.float32)
    x = torch.rand(shape, generator=torch.Generator().manual_seed(0), dtype=dtype)
    found, wanted = (y[0] if isinstance(y, tuple) else y for y in (ours(x.numpy()), theirs(x)))
    np.testing.assert_allclose(found, wanted.detach().numpy(), atol=tolerance, rtol=0, strict=True)
