"""ONNX's products of two arrays, with a letter for each axis."""

from nnviz.models.einsum import Letters, matmul_equation, parsed
from nnviz.models.foreign.onnx_graph import Node

PRODUCTS = ("MatMul", "Gemm", "Einsum")


def letters_of(node: Node, left_ndim: int, right_ndim: int) -> Letters:
    """For one of PRODUCTS, or a Mul. Raises ValueError for an Einsum of any other two arrays."""
    match node.operator:
        case "Einsum":
            equation = node.attributes["equation"]
        case "Gemm":
            left = "ki" if node.attributes.get("transA") else "ik"
            right = "jk" if node.attributes.get("transB") else "kj"
            equation = f"{left},{right}->ij"
        case "MatMul":
            equation = matmul_equation(left_ndim, right_ndim)
        case _:
            equation = "...,...->..."
    return parsed(equation, left_ndim, right_ndim)
