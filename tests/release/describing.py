"""How the files in data/ describe a release. They were written once, by the release itself."""

import base64
import inspect
import re

import numpy as np

import nnviz


def parameters_of(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def public_names():
    """Every public name, and every method that the library's manual lists, with its signature."""
    methods = re.findall(
        r"\w+",
        """forward trace unroll backward register_gate_hook from_options append apply train eval
        parameters buffers children modules named_parameters named_buffers named_children
        named_modules register_parameter register_buffer register_module unregister_module
        is_training to zero_grad state_dict load_state_dict reset reset_parameters clone name
        pretty_print save load is_serializable""",
    )
    found = {}
    for name in nnviz.__all__:
        member = getattr(nnviz, name)
        if member is not nnviz.UserError:
            found[name] = parameters_of(member)
        if inspect.isclass(member) and issubclass(member, nnviz.Module):
            for method in (each for each in methods if hasattr(member, each)):
                found[f"{name}.{method}"] = parameters_of(getattr(member, method))
    return found


def decoded(array):
    if not isinstance(array, dict):
        return np.array(array, float)
    shape = tuple(map(int, array["shape"].split(",")))
    return np.frombuffer(base64.b64decode(array["bdata"]), array["dtype"]).reshape(shape)


def digest(array):
    """The shape, the number of gaps, and two sums, of which the second depends on the order."""
    values = decoded(array).astype(float)
    known = np.where(np.isfinite(values), values, 0).ravel()
    sums = np.abs(known).sum(), known @ np.linspace(1, 2, known.size)
    gaps = int((~np.isfinite(values)).sum())
    return [*values.shape, gaps, *(float(f"{each:.7g}") for each in sums)]


def shown_in(link, players, figures, panels, warnings):
    """What a page shows, from what it sends to the browser."""
    shown = {"link": link, "warnings": warnings, "numbers": {}}
    for player in players:
        scene = player["scene"]
        shown["player"] = {"steps": scene["steps"], **player["position"]}
        for name in re.findall(r'data-value="([^"]+)"[^>]*data-quantity', scene["html"]):
            shown["numbers"][name] = digest(scene["pool"][scene["arrays"][name]["pooled"]])
    for index, figure in enumerate(figures):
        for line in figure["data"]:
            if line.get("mode") != "markers" and "name" in line:
                key = f"chart {index}: {line['name']}"
                shown["numbers"].setdefault(key, digest(line.get("z", line["y"])))
    for name, value in re.findall(r'data-holder="(\w+)">([^<]+)', "".join(panels)):
        shown["numbers"][name] = [float(value.replace("−", "-"))]
    return shown
