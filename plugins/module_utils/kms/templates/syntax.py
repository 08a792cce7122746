"""Parses a template into a tree."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Union

MAX_DEPTH = 30

_SPACE = " \t\r\n"
_COMMENT = re.compile(r"/\*.*?\*/(?=(?:\s-)?\}\})", re.DOTALL)
_TOKEN = re.compile(
    r"""(?P<close>\s-\}\}|\}\})
    |(?P<space>\s)
    |(?P<string>"(?:[^"\\\n]|\\.)*"|`[^`]*`)
    |(?P<number>-?(?:0|[1-9]\d{0,17})(?![\w.]))
    |(?P<fields>(?:\.[A-Za-z_]\w*)+|\.)
    |(?P<variable>\$\w*)
    |(?P<word>[A-Za-z_]\w*)
    |(?P<sign>:=|[|()])""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(
    rb"\\(?:x(?P<hex>[0-9a-fA-F]{2})|(?P<octal>[0-3][0-7]{2})|(?P<rune>u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(?P<letter>.))"
)
_ESCAPED_LETTERS = dict(zip(b'abfnrtv\\"', b'\a\b\f\n\r\t\v\\"'))
_UNSUPPORTED_KEYWORDS = ("range", "with", "define", "template", "block", "break", "continue")


class TemplateSyntaxError(Exception):
    def __init__(self, position: int, cause: str) -> None:
        super().__init__(cause)
        self.position = position


@dataclass(frozen=True)
class Literal:
    value: bytes | int | bool


@dataclass(frozen=True)
class Variable:
    """The name `$` stands for all the values, as a lone dot does."""

    name: str


@dataclass(frozen=True)
class Field:
    owner: Expression
    name: str


@dataclass(frozen=True)
class FunctionCall:
    """A pipe is a call whose last argument is what came before it."""

    function: str
    arguments: tuple[Expression, ...]


Expression = Union[Literal, Variable, Field, FunctionCall]
ALL_VALUES = Variable("$")


@dataclass(frozen=True)
class TemplateAction:
    """Prints an expression, or with `variable` gives it a name."""

    position: int
    expression: Expression
    variable: str | None = None


@dataclass(frozen=True)
class Condition:
    position: int
    expression: Expression
    then: tuple[Node, ...]
    otherwise: tuple[Node, ...]


Node = Union[bytes, TemplateAction, Condition]


class _Token(NamedTuple):
    kind: str
    text: str
    follows_space: bool


def parse(text: str, functions: Collection[str]) -> tuple[Node, ...]:
    pieces = _pieces(text, functions)
    nodes, ending = _block(pieces, {ALL_VALUES.name}, 0)
    if ending is not None:
        raise ending.error("it has no `if` before it")
    return nodes


def _block(
    pieces: Iterator[bytes | _Reader], variables: set[str], depth: int
) -> tuple[tuple[Node, ...], _Reader | None]:
    """Reads up to the `else` or `end` that closes the block, and returns that action too."""
    nodes: list[Node] = []
    variables = set(variables)  # A variable ends with its block.
    for piece in pieces:
        if isinstance(piece, bytes):
            nodes.append(piece)
        elif piece.next_text in ("else", "end"):
            return tuple(nodes), piece
        elif piece.take("if"):
            nodes.append(_condition(piece, pieces, variables, depth + 1))
        else:
            nodes.append(piece.action(variables))
    return tuple(nodes), None


def _condition(head: _Reader, pieces: Iterator[bytes | _Reader], variables: set[str], depth: int) -> Condition:
    if depth > MAX_DEPTH:
        raise head.error(f"it is nested more than {MAX_DEPTH} deep")
    expression = head.whole_expression(variables)
    then, ending = _block(pieces, variables, depth)
    otherwise: tuple[Node, ...] = ()
    if ending and ending.take("else"):
        if ending.take("if"):
            return Condition(head.position, expression, then, (_condition(ending, pieces, variables, depth + 1),))
        ending.finish()
        otherwise, ending = _block(pieces, variables, depth)
    if ending is None or not ending.take("end"):
        raise head.error("it has no `end`")
    ending.finish()
    return Condition(head.position, expression, then, otherwise)


def _pieces(text: str, functions: Collection[str]) -> Iterator[bytes | _Reader]:
    """Splits a template into its plain texts and its actions, and trims the space beside `{{-` and `-}}`."""
    position, trimmed = 0, ""
    while (start := text.find("{{", position)) >= 0:
        trims_before = re.fullmatch(r"-[ \t\r\n]", text[start + 2 : start + 4]) is not None
        yield text[position:start].lstrip(trimmed).rstrip(_SPACE if trims_before else "").encode()
        position = start + (4 if trims_before else 2)
        comment = _COMMENT.match(text, position)
        tokens, closing = _tokens(text, comment.end() if comment else position, start)
        if not comment:
            yield _Reader(tokens, start, functions)
        position, trimmed = closing.end(), "" if closing[0] == "}}" else _SPACE
    yield text[position:].lstrip(trimmed).encode()


def _tokens(text: str, position: int, start: int) -> tuple[list[_Token], re.Match[str]]:
    tokens: list[_Token] = []
    follows_space = True
    while found := _TOKEN.match(text, position):
        if found.lastgroup == "close":
            return tokens, found
        if found.lastgroup != "space":
            tokens.append(_Token(found.lastgroup or "", found[0], follows_space))
        follows_space = found.lastgroup == "space"
        position = found.end()
    raise TemplateSyntaxError(
        start, 'it is not closed, or has a stray character. Write a name like a-b as (index . "a-b")'
    )


class _Reader:
    """Parses the tokens of one action."""

    def __init__(self, tokens: list[_Token], position: int, functions: Collection[str]) -> None:
        self.position = position
        self._tokens = tokens[::-1]
        self._functions = functions

    @property
    def next_text(self) -> str:
        return self._tokens[-1].text if self._tokens else ""

    def take(self, text: str) -> bool:
        if self.next_text != text:
            return False
        self._tokens.pop()
        return True

    def error(self, cause: str) -> TemplateSyntaxError:
        return TemplateSyntaxError(self.position, cause)

    def finish(self) -> None:
        if self._tokens:
            raise self.error("only a function takes arguments")

    def action(self, variables: set[str]) -> TemplateAction:
        if len(self._tokens) < 2 or self._tokens[-1].kind != "variable" or self._tokens[-2].text != ":=":
            return TemplateAction(self.position, self.whole_expression(variables))
        name = self._tokens.pop().text
        self._tokens.pop()
        if name == ALL_VALUES.name:
            raise self.error("a variable needs a name")
        expression = self.whole_expression(variables)
        variables.add(name)
        return TemplateAction(self.position, expression, name)

    def whole_expression(self, variables: set[str]) -> Expression:
        expression = self._pipeline(variables, 0)
        self.finish()
        return expression

    def _pipeline(self, variables: set[str], depth: int) -> Expression:
        if self.next_text in self._functions:
            expression: Expression = self._call(variables, depth)
        else:
            expression = self._operand(variables, depth)
        while self.take("|"):
            depth = self._deeper(depth)
            call = self._call(variables, depth)
            expression = FunctionCall(call.function, (*call.arguments, expression))
        return expression

    def _call(self, variables: set[str], depth: int) -> FunctionCall:
        if self.next_text not in self._functions:
            raise self._unknown_word()
        function = self._tokens.pop().text
        arguments = []
        while self.next_text not in ("", "|", ")"):
            if not self._tokens[-1].follows_space:
                raise self.error("a space is missing before an argument")
            arguments.append(self._operand(variables, depth))
        return FunctionCall(function, tuple(arguments))

    def _operand(self, variables: set[str], depth: int) -> Expression:
        if not self._tokens:
            raise self.error("a value is missing")
        if self._tokens[-1].kind == "fields":
            return self._fields_of(ALL_VALUES, depth)
        operand = self._term(variables, depth)
        if self._tokens and self._tokens[-1].kind == "fields" and not self._tokens[-1].follows_space:
            return self._fields_of(operand, depth)
        return operand

    def _term(self, variables: set[str], depth: int) -> Expression:
        if self.take("("):
            inner = self._pipeline(variables, self._deeper(depth))
            if not self.take(")"):
                raise self.error("a parenthesis is not closed")
            return inner
        kind, text, _follows_space = self._tokens[-1]
        if kind == "variable" and text not in variables:
            raise self.error("a variable is used before `:=` sets it")
        if kind in ("word", "sign") and text not in ("true", "false"):
            raise self._unknown_word()
        self._tokens.pop()
        if kind == "variable":
            return Variable(text)
        if kind == "string":
            return Literal(self._unquote(text))
        return Literal(int(text) if kind == "number" else text == "true")

    def _fields_of(self, owner: Expression, depth: int) -> Expression:
        for name in filter(None, self._tokens.pop().text.split(".")):
            depth = self._deeper(depth)
            owner = Field(owner, name)
        return owner

    def _deeper(self, depth: int) -> int:
        if depth >= MAX_DEPTH:
            raise self.error(f"it has more than {MAX_DEPTH} pipes, fields or parentheses in one another")
        return depth + 1

    def _unknown_word(self) -> TemplateSyntaxError:
        if self.next_text in _UNSUPPORTED_KEYWORDS:
            return self.error(f"`{self.next_text}` is not available")
        if self.next_text in self._functions:
            return self.error(f"`{self.next_text}` needs parentheses where it is an argument")
        return self.error(f"a name lacks its dot, or a function is not one of {', '.join(sorted(self._functions))}")

    def _unquote(self, text: str) -> bytes:
        content = text[1:-1].encode()
        if text.startswith("`"):
            return content.replace(b"\r", b"")
        try:
            return _ESCAPE.sub(_unescape, content)
        except (KeyError, ValueError, OverflowError):
            raise self.error("a string has an escape that Go does not know") from None


def _unescape(escape: re.Match[bytes]) -> bytes:
    if escape["hex"]:
        return bytes([int(escape["hex"], 16)])
    if escape["octal"]:
        return bytes([int(escape["octal"], 8)])
    if escape["rune"]:
        return chr(int(escape["rune"][1:], 16)).encode()
    return bytes([_ESCAPED_LETTERS[escape["letter"][0]]])
