"""Reading the signatures of users' code."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import Any


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """`inspect.signature` fails on an annotation whose name is imported only for type checkers. This does not."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)
