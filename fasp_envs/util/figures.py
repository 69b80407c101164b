"""Numbers as text, with no rounding noise and no negative zero."""


def fixed(number: float, digits: int) -> str:
    return f"{round(number, digits) + 0.0:.{digits}f}"


def brief(number: float) -> str:
    return f"{round(number, 12) + 0.0:.6g}"
