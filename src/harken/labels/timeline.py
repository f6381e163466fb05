import pandas as pd


def to_true_times(labels: pd.DataFrame, a: pd.Series, b: pd.Series, notes: list[str]) -> pd.DataFrame:
    return labels
