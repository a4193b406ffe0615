"""Rewrites a function so that running it traces it.

The result takes one argument, a `Tracer`. Every name becomes an item of it, and control flow calls it:

    if x < n:                     if tracer.begin_if(tracer["x"] < tracer["n"]):
        y = x + 1                     tracer["y"] = tracer["x"] + 1
                                  tracer.end_if()

Nodes keep their positions, so tracebacks and the IR point at what the user wrote.
"""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import TypeVar

from jumar.errors import JumarSyntaxError, Location
from jumar.trace.source import definition_of

TRACER = "_jumar_tracer"

_Node = TypeVar("_Node", bound=ast.AST)
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_OUTSIDE = "move it out of the kernel, or into a plain function that the kernel calls"
_REFUSED = {
    "Try": ("`try`", "a kernel raises no exceptions; test the condition with `if`"),
    "TryStar": ("`try`", "a kernel raises no exceptions; test the condition with `if`"),
    "Global": ("`global`", "keep changing values in T.alloc_var or in a buffer"),
    "Nonlocal": ("`nonlocal`", "keep changing values in T.alloc_var or in a buffer"),
    "Delete": ("`del`", "remove it: buffers are static"),
    "Match": ("`match`", "use `if` and `elif`"),
    "ClassDef": ("a class", _OUTSIDE),
    "Yield": ("`yield`", _OUTSIDE),
    "YieldFrom": ("`yield`", _OUTSIDE),
    "AsyncFunctionDef": ("`async`", _OUTSIDE),
}


def rewritten(code: CodeType) -> CodeType:
    # Equal code objects may differ in their file, and in the annotations of their statements.
    return _rewritten(code, id(code))


@functools.lru_cache(maxsize=1024)
def _rewritten(code: CodeType, identity: int) -> CodeType:
    file = code.co_filename
    definition = definition_of(code)
    definition.body = _Rewriter(file).statements(definition.body)
    definition.args = _parameters(TRACER)
    definition.decorator_list, definition.returns = [], None
    module = ast.fix_missing_locations(ast.Module([definition], []))
    constants = compile(module, file, "exec", dont_inherit=True).co_consts
    return next(constant for constant in constants if isinstance(constant, CodeType))


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _at(place: ast.stmt | ast.expr, node: _Node) -> _Node:
    """Puts a new node on the first line of `place`, since Python reports a method call at its last."""
    end = place.end_col_offset if place.end_lineno == place.lineno else place.col_offset
    vars(node).update(
        lineno=place.lineno, end_lineno=place.lineno, col_offset=place.col_offset, end_col_offset=end
    )
    return node


def _call(place: ast.stmt | ast.expr, method: str, *args: ast.expr) -> ast.Call:
    function = ast.Attribute(_at(place, ast.Name(TRACER, ast.Load())), method, ast.Load())
    return _at(place, ast.Call(_at(place, function), list(args), []))


def _do(place: ast.stmt, method: str, *args: ast.expr) -> ast.stmt:
    return _at(place, ast.Expr(_call(place, method, *args)))


def _later(value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Lambda(_parameters(), value), value)


def _in_same_scope(node: ast.AST) -> Iterable[ast.AST]:
    """The children that can bind a name in the scope around the node."""
    if isinstance(node, ast.FunctionDef):
        return []
    if isinstance(node, ast.Lambda):
        return [node.body]
    return [node.iter, *node.ifs] if isinstance(node, ast.comprehension) else ast.iter_child_nodes(node)


def _names_bound_in(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif name := getattr(node, "name", None):  # of a definition, an exception or a pattern
            names.add(name)
        names |= _names_bound_in(_in_same_scope(node))
    return names


class _NameRewriter(ast.NodeTransformer):
    """Sends names to the tracer, except those of an inner scope that Python keeps."""

    def __init__(self, kept: Iterable[str] = ()) -> None:
        self.kept = set(kept)
        self.declaring = False

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.kept:
            return node
        owner: ast.expr = ast.copy_location(ast.Name(TRACER, ast.Load()), node)
        if self.declaring and isinstance(node.ctx, ast.Store):
            owner = ast.copy_location(ast.Attribute(owner, "declared", ast.Load()), node)
        return ast.copy_location(ast.Subscript(owner, ast.Constant(node.id), node.ctx), node)

    @contextlib.contextmanager
    def _inner_scope(self, bound: Iterable[ast.AST]) -> Iterator[None]:
        outer = self.kept
        self.kept = outer | _names_bound_in(bound)
        yield
        self.kept = outer

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        node.args = self.visit(node.args)
        with self._inner_scope([node.args]):
            node.body = self.visit(node.body)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> list[ast.stmt]:
        """An inner function stays plain Python that can see the kernel's names."""
        inner = _NameRewriter(self.kept | _names_bound_in([node.args, *node.body]))
        # Mentioning the tracer puts it in the closure, where a macro finds the names around it.
        body = inner.visit(ast.Module(node.body, [])).body
        node.body = [_at(node, ast.Expr(ast.Name(TRACER, ast.Load()))), *body]
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        node.args, node.returns = self.visit(node.args), None
        return [node]

    def _comprehension(self, node: _Comprehension) -> ast.expr:
        first = node.generators[0]
        outermost, first.iter = self.visit(first.iter), ast.Constant(None)
        with self._inner_scope(generator.target for generator in node.generators):
            self.generic_visit(node)
        first.iter = outermost
        return node

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension


class _Rewriter(_NameRewriter):
    def __init__(self, file: str) -> None:
        super().__init__()
        self.file = file
        self.in_for = False  # the innermost loop is one that Python's own `break` can leave

    def statements(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for node in nodes:
            new = self.visit(node)
            result += new if isinstance(new, list) else [new]
        return result

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if type(node).__name__ in _REFUSED:
            raise self._refusal(node, *_REFUSED[type(node).__name__])
        return super().generic_visit(node)

    def _refusal(self, node: ast.AST, what: str, fix: str) -> JumarSyntaxError:
        return JumarSyntaxError(
            f"a kernel cannot hold {what}", fix, Location(self.file, vars(node)["lineno"])
        )

    def _target(self, node: ast.expr) -> ast.expr:
        """The target of a `for` or a `with`, which makes a new name and never assigns to a variable."""
        self.declaring = True
        target: ast.expr = self.visit(node)
        self.declaring = False
        return target

    # ---- Expressions ----

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        word = "and" if isinstance(node.op, ast.And) else "or"
        return _call(node, "logic", ast.Constant(word), *[_later(self.visit(side)) for side in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return _call(node, "negate", self.visit(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        arms = [_later(self.visit(arm)) for arm in (node.body, node.orelse)]
        return _call(node, "choose", self.visit(node.test), *arms)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            return self.generic_visit(node)
        links: list[ast.expr] = []
        for op, right in zip(node.ops, node.comparators, strict=True):
            test = ast.Compare(ast.Name("a", ast.Load()), [op], [ast.Name("b", ast.Load())])
            link: list[ast.expr] = [ast.Lambda(_parameters("a", "b"), test), _later(self.visit(right))]
            links.append(ast.Tuple(link, ast.Load()))
        return _call(node, "chain", self.visit(node.left), *links)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return _call(node, "walrus", ast.Constant(node.target.id), self.visit(node.value))

    # ---- Simple statements ----

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        return _do(node, "discard", self.visit(node.value))

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        if len(node.targets) > 1 or isinstance(node.targets[0], (ast.Tuple, ast.List)):
            node.value = _call(node, "snapshot", node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        if node.value is None and isinstance(node.target, ast.Name):
            return _do(node, "annotate", ast.Constant(node.target.id), _later(self.visit(node.annotation)))
        if node.value is None:
            return _at(node, ast.Pass())
        value = _call(node, "annotated", self.visit(node.annotation), self.visit(node.value))
        return ast.copy_location(ast.Assign([self.visit(node.target)], value), node)

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        message = ast.Constant(f"assert {ast.unparse(node.test)}") if node.msg is None else node.msg
        return _do(node, "check", self.visit(node.test), _later(self.visit(_at(node, message))))

    def visit_Return(self, node: ast.Return) -> list[ast.AST]:
        return [_do(node, "leave_function", ast.Constant("return")), self.generic_visit(node)]

    def visit_Raise(self, node: ast.Raise) -> list[ast.AST]:
        return [_do(node, "leave_function", ast.Constant("raise")), self.generic_visit(node)]

    def _jump(self, node: ast.Break | ast.Continue) -> ast.stmt:
        word = ast.Constant(type(node).__name__.lower())
        if not self.in_for:
            return _do(node, "jump", word)
        return _at(node, ast.If(_call(node, "jump", word), [node], []))

    visit_Break = visit_Continue = _jump

    def _exporting(self, node: ast.stmt, names: Iterable[str]) -> list[ast.stmt]:
        """A statement that binds Python's own variables, which the tracer must then be told of."""
        return [node, *(_do(node, "walrus", ast.Constant(n), ast.Name(n, ast.Load())) for n in names)]

    def _import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        return self._exporting(node, _names_bound_in([node]))

    visit_Import = visit_ImportFrom = _import

    def visit_FunctionDef(self, node: ast.FunctionDef) -> list[ast.stmt]:
        super().visit_FunctionDef(node)
        return self._exporting(node, [node.name])

    # ---- Blocks. These add no Python blocks of their own, because Python allows only 20 in a nest. ----

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        result: list[ast.stmt] = [
            _at(node, ast.If(_call(node, "begin_if", self.visit(node.test)), self.statements(node.body), []))
        ]
        if node.orelse:
            result.append(_at(node, ast.If(_call(node, "begin_else"), self.statements(node.orelse), [])))
        return [*result, _do(node, "end_if")]

    def _loop_body(self, node: ast.For | ast.While) -> list[ast.stmt]:
        if node.orelse:
            raise self._refusal(node, "a loop with `else`", "record the `break` in a variable and test that")
        outer, self.in_for = self.in_for, isinstance(node, ast.For)
        body = self.statements(node.body)
        self.in_for = outer
        return body

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        items = self.visit(node.iter)
        if isinstance(node.iter, ast.Call) and items is node.iter:
            items.func = _call(items, "loop_maker", items.func)
        node.iter = _call(node, "begin_for", items)
        node.target, node.body = self._target(node.target), self._loop_body(node)
        return [node, _do(node, "end_loop")]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        test = _call(node, "begin_while", _later(self.visit(node.test)))
        return [_at(node, ast.If(test, [*self._loop_body(node), _do(node, "end_loop")], []))]

    def visit_With(self, node: ast.With) -> ast.stmt:
        for item in node.items:
            item.context_expr = self.visit(item.context_expr)
            item.optional_vars = item.optional_vars and self._target(item.optional_vars)
        node.body = self.statements(node.body)
        return node
