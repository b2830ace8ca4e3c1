"""Fit a rank-deficient model, and print the tables that R would."""

import pandas as pd

import linfit as lf

df = pd.DataFrame(
    {
        "y": [3, 5, 4, 8, 7, 11, 10, 15, 13, 17],
        "morning": [1, 2, 3, 4, 5, 6, 7, 8, 9, 10],
        "evening": [2, 7, 1, 8, 2, 8, 1, 9, 4, 5],
        "group": list("aaabbbcccc"),
    }
)
df["total"] = df["morning"] + df["evening"]

fit = lf.lm("y ~ morning + evening + total + group", data=df)
print(fit.summary(), end="\n\n")
print(fit.anova(), end="\n\n")
print(fit.emmeans("group").pairs(), end="\n\n")
print(fit.predict({"morning": [5], "evening": [4], "total": [9], "group": ["b"]}, interval="prediction"))
