"""Bodies that do no work, to find the tests that would pass all the same."""

import ast
import copy

from orbit.contract.base import Fill, Fills
from orbit.contract.python.skeleton import Skeleton
from orbit.contract.python.source import Function


def stand_ins(skeleton: Skeleton, value: str) -> Fills:
    fills = {}
    for slot in skeleton.slots:
        node = copy.copy(slot.node)
        if isinstance(node, Function):
            node.body = ast.parse("pass" if node.name == "__init__" else f"return {value}").body
        elif isinstance(node, ast.ClassDef):
            node.body = [ast.Pass()]
        elif isinstance(node, ast.AnnAssign):
            node.value = ast.parse(value, mode="eval").body
        else:
            continue
        fills[slot.id] = Fill(slot.id, ast.unparse(node) + "\n")
    return fills
