"""Rejecting strangers on Yale B, with half of its people left out of the gallery.

SPARSEFR_DATA=folder python benchmarks/strangers.py
"""

import os
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import sparsefr as sf

RATES = (0.01, 0.05, 0.1)
CASES = {
    "`lasso`, eigenfaces": ("lasso", sf.Eigenfaces(300)),
    "`esrc`, eigenfaces": ("esrc", sf.Eigenfaces(300)),
    "`sr_rls`, eigenfaces": ("sr_rls", sf.Eigenfaces(300)),
    "`lasso`, Fisherfaces": ("lasso", sf.Fisherfaces()),
}


def trial(data, model, features, seed):
    """ROC areas of the confidence and the SCI; then strangers and enrolled accepted, by rate."""
    rng, people = np.random.default_rng(seed), np.unique(data.target)
    enrolled = np.isin(data.target, rng.permutation(people)[: len(people) // 2])
    train, test = next(sf.PerClassSplit(random_state=seed).split(data.data, data.target))
    train, known = train[enrolled[train]], enrolled[test]
    clf = sf.Classifier(model, features=features).fit(data.data[train], data.target[train])
    solution = clf.solve(data.data[test])
    areas = [roc_auc_score(known, score) for score in (solution.confidence, solution.sci)]
    accepted = [solution.confidence > clf.reject_threshold(rate) for rate in RATES]
    return [*areas, *(100 * passed[who].mean() for passed in accepted for who in (~known, known))]


if __name__ == "__main__":
    yale = sf.load(Path(os.environ["SPARSEFR_DATA"]) / "CroppedYale.zip", image_shape=(96, 84))
    for name, case in CASES.items():
        means = np.mean([trial(yale, *case, seed) for seed in range(5)], axis=0)
        shares = [f"{strangers:.1f} / {known:.0f}" for strangers, known in means[2:].reshape(-1, 2)]
        print(f"| {name} | {means[0]:.3f} | {means[1]:.3f} | {' | '.join(shares)} |", flush=True)
