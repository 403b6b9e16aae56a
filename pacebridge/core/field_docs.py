"""The docstrings that follow a class's fields.

pydantic can find them too, but before Python 3.13 it resolves the path of every loaded module to do
so, which takes longer than a small analysis.
"""

import ast
import linecache
import re
import sys
from inspect import cleandoc
from itertools import pairwise


def field_docs(cls: type) -> dict[str, str]:
    """Of the fields that a class at the top level of its module declares itself."""
    module = vars(sys.modules[cls.__module__])
    source = "".join(linecache.getlines(module.get("__file__", ""), module))
    start = source.find(f"\nclass {cls.__name__}(")
    if start < 0:
        return {}
    block = re.split(r"\n\n(?=\S)", source[start + 1 :], maxsplit=1)[0]
    docs = {}
    for pair in pairwise(ast.iter_child_nodes(ast.parse(block).body[0])):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docs[name] = cleandoc(text)
    return docs
