"""The measurements behind the defaults: `python -m benchmarks.choices scores|algorithms|coverage`."""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import stdtrit

import bnkit
from benchmarks.inputs import Inputs
from bnkit.search.algorithms import ALGORITHMS

INPUTS = Inputs(Path(os.environ.get("BNKIT_DATA", "../shared/data")), Path(".bench/choices"), 1, False)
SCORED_NETWORKS = ("asia", "sachs", "child", "alarm", "insurance", "hepar2", "water", "discrete-40")
SEARCHED_NETWORKS = {"child": 5000, "alarm": 5000, "hepar2": 5000, "ecoli70": 1000}
TEST_ROWS = 5000


def line(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(cells: list[str]) -> None:
    line(cells)
    line(["---"] * len(cells))


def judged(name: str, rows: int, **options: object) -> tuple[float, float, float]:
    """SHD, the held-out log-likelihood of a row, and the search's seconds."""
    table, test = INPUTS.table(name, rows), INPUTS.table(name, TEST_ROWS, draw=1)
    began = time.perf_counter()
    structure = bnkit.learn_structure(table, **options)
    seconds = time.perf_counter() - began
    loglik = bnkit.score(test, bnkit.fit(table, structure), score="loglik", unseen="missing")["value"][0]
    return bnkit.compare(structure, INPUTS.structure(name))["value"][0], loglik / TEST_ROWS, seconds


def scores() -> None:
    sizes = (200, 1000, 10_000)
    header(["Score", *(f"{what}, {rows:,} rows" for what in ("SHD", "Likelihood") for rows in sizes)])
    for score in ("auto", "bic", "aic", "bde", "bds", "k2", "qnml"):
        totals = np.array([[judged(name, rows, score=score) for rows in sizes] for name in SCORED_NETWORKS]).sum(axis=0)
        line([f"`{score}`", *(f"{shd:.0f}" for shd in totals[:, 0]), *(f"{loglik:.2f}" for loglik in totals[:, 1])])


def algorithms() -> None:
    header(["Algorithm", *(name.upper() for name in SEARCHED_NETWORKS)])
    for algorithm in (name for name in ALGORITHMS if name != "tan"):
        cells = []
        for name, rows in SEARCHED_NETWORKS.items():
            try:
                judged(name, rows, algorithm=algorithm, time_limit=1)  # loads the kernels
                cells.append("{:.0f}, {:.3f}, {:.2f} s".format(*judged(name, rows, algorithm=algorithm)))
            except bnkit.BnkitError:
                cells.append("too wide")
        line([f"`{algorithm}`", *cells])


def _covers(estimates: np.ndarray, variances: np.ndarray, truth: float, freedom: float) -> bool:
    """Rubin's rules, with Barnard and Rubin's degrees of freedom."""
    count = len(estimates)
    between = (1 + 1 / count) * estimates.var(ddof=1)
    total = variances.mean() + between
    share, observed = between / total, (freedom + 1) / (freedom + 3) * freedom * (1 - between / total)
    return abs(estimates.mean() - truth) <= stdtrit(1 / (share**2 / (count - 1) + 1 / observed), 0.975) * total**0.5


def _imputed(frame: pl.DataFrame, *options: str) -> pl.DataFrame:
    command = [str(Path(sys.executable).with_name("bnkit")), "impute", "-", "-q", *options]
    return pl.read_csv(subprocess.check_output(command, input=frame.write_csv().encode()), null_values="NA")


def coverage(tables: int = 1000, rows: int = 200, draws: int = 10) -> None:
    """y and a label are blank more often as x rises. Estimated are y's mean, its slope on x and the label's share."""
    header(["Model", "Mean", "Slope", "Share"])
    for title, options in {"`--learn`": ["--learn"], "given": ["-m", "[g][x|g][y|x:g]"]}.items():
        random, hits = INPUTS.rng("coverage"), np.zeros(3)
        for seed in range(tables):
            g = random.random(rows) < 0.4
            x = g + random.normal(size=rows)
            y = 0.6 * x + random.normal(size=rows)
            gaps = random.random((2, rows)) < 1 / (1 + np.exp(1.3 - x))
            frame = pl.DataFrame({"x": x, "y": np.where(gaps[0], np.nan, y), "g": np.where(gaps[1], np.nan, g)})
            long = _imputed(frame.fill_nan(None), "--draws", str(draws), "--seed", str(seed), *options)
            ys, gs = (long[name].to_numpy().reshape(-1, rows)[1:] for name in "yg")
            centred = x - x.mean()
            slopes = ys @ centred / (centred @ centred)
            residual = (ys - slopes[:, None] * centred).var(axis=1, ddof=2)
            hits += [
                _covers(ys.mean(axis=1), ys.var(axis=1, ddof=1) / rows, 0.6 * 0.4, rows - 1),
                _covers(slopes, residual / (centred @ centred), 0.6, rows - 2),
                _covers(gs.mean(axis=1), gs.var(axis=1, ddof=1) / rows, 0.4, rows - 1),
            ]
        line([title, *(f"{share:.1%}" for share in hits / tables)])


if __name__ == "__main__":
    warnings.simplefilter("ignore", bnkit.BnkitWarning)
    {job.__name__: job for job in (scores, algorithms, coverage)}[sys.argv[1]]()
