"""The searches by name, and what each needs."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bnkit.search.problem import Found, Problem


class Algorithm(NamedTuple):
    module: str
    function: str
    scores: tuple[str, str] = ("auto", "auto")  # the default for labels alone, and with numbers
    slow: bool = False  # then structural EM leaves all rounds but the last to `order`

    @property
    def search(self) -> Callable[["Problem"], "Found"]:
        return getattr(import_module(f"bnkit.search.{self.module}"), self.function)


ALGORITHMS = {
    "order": Algorithm("order", "order_search"),
    "hc": Algorithm("hill_climbing", "hill_climbing"),
    "tabu": Algorithm("hill_climbing", "tabu"),
    "anneal": Algorithm("anneal", "anneal", slow=True),
    "ges": Algorithm("ges", "ges", slow=True),
    "exact": Algorithm("exact", "exact", ("bic", "bic"), slow=True),
    "kmax": Algorithm("kmax", "kmax"),
    "mml": Algorithm("mml", "mml", ("mml", "bic"), slow=True),
    "pc": Algorithm("pc", "pc"),
    "mmhc": Algorithm("hill_climbing", "hill_climbing"),  # within `mmhc.restricted`, once for all rounds of EM
    "chow-liu": Algorithm("trees", "chow_liu", ("loglik", "loglik")),
    "tan": Algorithm("trees", "tan", ("loglik", "loglik")),
}
