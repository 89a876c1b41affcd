"""Fills from rows that resemble each other."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import bnkit
from bnkit.data.partition import Partition
from bnkit.learn.donors import REACHES, Donors
from bnkit.variables import Variable, discrete


@pytest.mark.usefixtures("either_form")
def test_a_posterior_weighs_donors_by_how_rare_their_match_is():
    variables = [discrete("site", ("a", "b", "c")), discrete("arm", ("x", "y")), Variable("dose", "continuous")]
    codes = np.array([[0, 0, 1, 2, 2, 2, -1], [-1, 1, 0, 0, 0, 1, 0], [-1, 0, 0, 0, 0, 0, 0]], dtype=np.int16)
    reals = np.zeros((3, 7))
    reals[2] = 0, 8, 1, 2, 3, 4, 5
    rows = Partition(codes, reals, np.array([1.0, 1, 2, 1, 1, 1, 1]), np.zeros(7, dtype=np.int32))
    shares = np.tile(0.75 * (REACHES == 0) + 0.25 * (REACHES == 1), (3, 1))
    found = Donors(variables, rows, shares, np.ones(3)).marginals(rows, [1, 2])[0]
    # A third of the known sites are "a". A donor with no site is neither like the first row nor unlike it.
    chances = np.array([0.75 * 3 + 0.25, 2 * 0.25, 0.25, 0.25, 0.25, 1])
    assert found[1][0, 1] == approx(np.average(codes[1, 1:], weights=chances))
    assert found[2].moments()[0][0] == approx(np.average(reals[2, 1:], weights=chances))


def test_a_patient_s_other_visits_give_away_what_never_changes():
    random, patient = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    own = {name: random.normal(size=60).round(3)[patient] for name in ("born", "height", "income")}
    truth = pl.DataFrame(own | {"arm": random.choice(["x", "y"], 60)[patient], "pulse": random.normal(size=300)})
    hidden = {name: random.random(300) < 0.1 for name in truth.columns}
    given = truth.with_columns(pl.when(pl.Series(~cells)).then(name).alias(name) for name, cells in hidden.items())
    filled, details = bnkit.impute(given, details=True)
    assert (filled["arm"] != truth["arm"]).sum() <= 1
    assert (filled["height"] - truth["height"]).filter(hidden["height"]).abs().mean() < 0.15
    assert details.filter(column="pulse")["sd"].min() > 0.6  # noise is not passed off as known
