"""The fits that are timed, and their data."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Workload:
    name: str
    target: float  # Times the fastest peer.
    rows: int
    numbers: int
    levels: dict = field(default_factory=dict)
    crossed: bool = False
    absorbed: bool = False  # Whether fixest and pyfixest absorb the factors.
    aliased: bool = False
    condition: float = 1
    variant: str = ""

    @property
    def columns(self):
        return [f"x{j + 1}" for j in range(self.numbers)]

    @property
    def formula(self):
        factors = ["*".join(self.levels)] if self.crossed else list(self.levels)
        return "y ~ " + " + ".join(self.columns + factors)

    @property
    def fixest_formula(self):
        return f"y ~ {' + '.join(self.columns)} | {' + '.join(self.levels)}" if self.absorbed else self.formula

    def variants(self):
        if self.rows < 50_000:
            return []
        kinds = ["weights", "missing", "text"] if self.levels else ["weights", "missing"]
        return [replace(self, name=f"{self.name}, {kind}", target=2, variant=kind) for kind in kinds]

    def data(self, seed=0):
        rng, n = np.random.default_rng(seed), self.rows
        x = rng.normal(size=(self.numbers, n))
        if self.condition > 1:
            rotation = np.linalg.qr(rng.normal(size=(self.numbers, self.numbers)))[0]
            x = rotation * np.geomspace(1, 1 / self.condition, self.numbers) @ x
        if self.aliased:
            x[self.numbers // 2], x[-1] = x[1] + x[2], 0.3 * x[3] - 2 * x[4]
        y = rng.normal(size=self.numbers) @ x + rng.normal(size=n)
        frame = pd.DataFrame(dict(zip(self.columns, x, strict=True)))
        for name, count in self.levels.items():
            codes = rng.integers(count, size=n)
            y += rng.normal(size=count)[codes]
            frame[name] = pd.Categorical.from_codes(codes, [f"{name}{i:04}" for i in range(count)])
            if self.variant == "text":
                frame[name] = frame[name].astype(str)
        frame["y"] = y
        if self.variant == "weights":
            frame["w"] = rng.uniform(0.5, 2, n)
        if self.variant == "missing":
            frame.loc[rng.random(n) < 0.01, "x1"] = np.nan
        return frame


WORKLOADS = [
    Workload("100 rows, 2 numbers, 3 levels", 2, 100, 2, {"g": 3}),
    Workload("10k rows, 8 numbers, 10 levels", 4, 10_000, 8, {"g": 10}),
    Workload("1M x 10", 5, 10**6, 10),
    Workload("1M x 50", 5, 10**6, 50),
    Workload("50k x 300", 2, 50_000, 300),
    Workload("1M x 20, two aliased", 4, 10**6, 20, aliased=True),
    Workload("1M x 20, condition 1e5", 2, 10**6, 20, condition=1e5),
    Workload("500k, x + a*b, 120 cells", 20, 500_000, 1, {"a": 12, "b": 10}, crossed=True),
    Workload("1M x 5, 1,000 levels", 2, 10**6, 5, {"g": 1000}, absorbed=True),
    Workload("1M x 5, 1,000 and 200 levels", 2, 10**6, 5, {"g": 1000, "h": 200}, absorbed=True),
]
