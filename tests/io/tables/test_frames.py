import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hierjax import HierjaxError
from hierjax.io.tables.frames import as_frame, is_data_frame, names_of, values_of


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_missing_values_are_the_same_in_each_library(make):
    table = make({"size": [1, None], "kind": ["tap", None]})
    assert is_data_frame(table)
    assert values_of(table, names_of(table)) == {"size": [1, None], "kind": ["tap", None]}
    frame = as_frame(table)
    np.testing.assert_array_equal(frame.columns["size"], [1, np.nan])
    assert frame.columns["kind"].tolist() == ["tap", None]


def test_the_types_of_pandas():
    columns = {
        0: pd.array([1, None], "Int64"),
        "sparse": pd.arrays.SparseArray([0.0, 2.0]),
        "code": pd.Categorical([1, 2]),
    }
    frame = as_frame(pd.DataFrame(columns, index=[5, 5]))
    np.testing.assert_array_equal(frame.columns["0"], [1, np.nan])
    assert frame.columns["sparse"].tolist() == [0, 2]
    assert (frame.nominal, frame.columns["code"].tolist()) == ({"code"}, ["1", "2"])


def test_a_repeated_name_is_refused():
    with pytest.raises(HierjaxError, match="several columns are called 'a'"):
        as_frame(pd.DataFrame([[1, 2]], columns=["a", "a"]))
