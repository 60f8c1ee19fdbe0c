"""The mathematical labels of figures. Any other string, such as a user's name, is plain text."""

from __future__ import annotations


class Formula(str):
    """A label of our own: plain text in a CSV file, and matplotlib's mathtext in an image."""

    mathtext: str

    def __new__(cls, text: str, mathtext: str = "") -> Formula:
        label = super().__new__(cls, text)
        label.mathtext = mathtext or f"${text}$"
        return label


U = Formula("u")
LOG_V = Formula("log10 V", r"$\log_{10} V$")
MARGIN = Formula("1 - KV/V")
DENSITY = Formula("stationary density", r"stationary density $\pi$")
PROBABILITY = Formula("stationary probability", r"stationary probability $\pi$")
RADIUS = Formula("distance from the centre", r"distance $R$ from the centre")


def _index(continuous: bool) -> str:
    return "t" if continuous else "n"


def time(continuous: bool) -> Formula:
    unit, n = "time" if continuous else "steps", _index(continuous)
    return Formula(f"{unit} {n}", f"{unit} ${n}$")


def wasserstein(continuous: bool) -> Formula:
    n = _index(continuous)
    return Formula(f"W(X_{n}, X_inf)", rf"$W(X_{n}, X_\infty)$")


def total_variation(continuous: bool) -> Formula:
    n = _index(continuous)
    return Formula(f"TV(X_{n}, X_inf)", rf"$d_{{\mathrm{{TV}}}}(X_{n}, X_\infty)$")


def stopped_by(continuous: bool) -> Formula:
    n = _index(continuous)
    return Formula(f"P(T <= {n})", rf"$P(T \leq {n})$")
