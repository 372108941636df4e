"""Subgroups, from columns as people really fill them."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from evenhand import InputError
from evenhand.studies.config.files import parse_yaml
from evenhand.studies.config.schema import TaskEntry
from evenhand.trainables.data.subgroups import subgroups_of

AGES = [str(age) for age in range(20, 80)]
SITES = [str(site) for site in range(101, 113)]


def groups(subgroup, cells):
    columns = pd.DataFrame({subgroup.partition(":")[0]: cells})
    data = SimpleNamespace(columns=columns, whole=SimpleNamespace(ids=np.arange(len(cells))))
    return list(subgroups_of(data, [subgroup]).iloc[:, 0])


def test_na_is_a_region_but_no_age():
    assert groups("region", ["NA", "EU", "", "n/a"]) == ["NA", "EU", "unknown", "unknown"]
    assert groups("age", [*AGES, "NA"])[-1] == "unknown"


def test_open_ends_join_the_band_that_holds_them():
    found = groups("age", [*AGES, "90+", ">89", "≥ 90", "<1", "30+", "newborn"])
    assert found[-6:] == [*[found[59]] * 3, found[0], "30+", "newborn"]
    assert found[59].endswith("or more")
    assert groups("age", [*AGES[:12], *["90+"] * 12])[-1] == "90 or more"


def test_a_decimal_comma_is_a_point():
    comma, point = ([f"{age}{mark}5" for age in AGES[:30]] for mark in ",.")
    assert groups("age", comma) == groups("age", point)
    assert len(set(groups("age", comma))) == 4
    with pytest.raises(InputError, match="thousands or decimals"):
        groups("weight", [*map(str, range(900, 960)), "1,250"])


def test_numbers_that_name_sites_are_not_cut():
    assert groups("site", SITES) == groups("HospitalID", SITES) == SITES
    assert len(set(groups("site: quartiles", SITES))) == 4
    with pytest.raises(InputError, match="`ward: values`"):
        groups("ward", SITES)
    assert groups("ward: values", SITES) == groups("age: values", SITES) == SITES


def test_a_study_file_may_write_the_way_without_quotes():
    entry = TaskEntry(**parse_yaml("subgroups: [sex, ward: values]", "study.yaml"))
    assert entry.subgroups == ["sex", "ward: values"]
