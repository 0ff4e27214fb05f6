"""Print the rows a second that a project's model predicts. It uses only what every commit has."""

import statistics
import timeit

import numpy as np
import pandas as pd

import tgg

ROWS = 40_000

if __name__ == "__main__":
    model = tgg.load("data/model", "cpu")
    test = pd.read_parquet("data/test.parquet").drop(columns=["id", "label", "group"]).to_numpy()
    rows = np.resize(test, (ROWS, test.shape[1]))
    seconds = timeit.repeat(lambda: model.predict(rows), number=1, repeat=4)[1:]
    print(ROWS / statistics.median(seconds))
