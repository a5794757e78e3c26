"""Plain, slow twins of the explanations. They walk one row down one tree at a time."""

from collections import Counter

import numpy as np
from sklearn.linear_model import Ridge

from survforest.resampling import in_bag_counts, spawn_seeds

MASK = 2**64 - 1


def splitmix(seed, position):
    bits = (int(seed) + position * 0x9E3779B97F4A7C15) & MASK
    bits = ((bits ^ bits >> 30) * 0xBF58476D1CE4E5B9) & MASK
    bits = ((bits ^ bits >> 27) * 0x94D049BB133111EB) & MASK
    return bits ^ bits >> 31


def goes_left(nodes, tree, node, value):
    if np.isnan(value):
        return nodes.missing_left[node]
    if not nodes.unordered[nodes.predictor[node]]:
        return value <= nodes.cut[node]
    start = nodes.level_start[tree] + int(nodes.cut[node])
    listed = value in nodes.levels[start + 1 : start + 1 + nodes.levels[start]]
    return listed != nodes.missing_left[node]


def path(nodes, tree, row, overrule=lambda node: None):
    """Return the nodes from the root to the leaf. `overrule` may pick the way at a node."""
    visited = [int(nodes.start[tree])]
    while nodes.predictor[node := visited[-1]] >= 0:
        left = overrule(node)
        if left is None:
            left = goes_left(nodes, tree, node, row[nodes.predictor[node]])
        visited.append(node + 1 if left else int(nodes.start[tree] + nodes.right[node]))
    return visited


def draws(forest):
    return np.array([in_bag_counts(forest.sampler_, s) for s in forest.seeds_[forest.usable_]])


def shuffle(seed, rows, n_rows):
    """Return each of `rows` with the next of them on its cycle of a Feistel permutation."""
    bits = max(4, (n_rows - 1).bit_length())
    low = 2 ** (bits // 2) - 1
    high = 2**bits - 1 - low

    def step(number):
        for turn in (1, 2):
            number ^= splitmix(seed, (turn << 40) + (number & low)) & high
            number ^= splitmix(seed, (turn << 48) + (number & high)) & low
        return number if number in rows else step(number)

    partners = {row: step(row) for row in rows}
    assert set(partners.values()) == rows
    return partners


def disturbed_leaves(forest, group, method, x=None):
    """Return trees × rows of leaves with the group disturbed: out of bag, or for the rows x."""
    nodes, training = forest.nodes_, x is None
    x = forest.cohort_.x if training else x
    seeds = forest.seeds_[forest.usable_] ^ spawn_seeds(1 << 80, 1)
    found = np.full((nodes.n_trees, len(x)), -1, np.int32)
    for tree, (seed, counts) in enumerate(zip(seeds, draws(forest), strict=True)):
        rows = set(np.flatnonzero(counts == 0).tolist() if training else range(len(x)))
        for row, partner in shuffle(seed, rows, len(x)).items():
            values = x[row].copy()
            if method == "permute":
                values[list(group)] = x[partner, list(group)]

            def coin(node, seed=seed, row=row):
                if method == "randomsplit" and nodes.predictor[node] in group:
                    return splitmix(seed, (node << 32) + row) >> 63
                return None

            found[tree, row] = nodes.right[path(nodes, tree, values, coin)[-1]]
    return found


def error(outcome, risk, weights=None):
    """Return 1 − Harrell's C for a single kind of event."""
    time, event = outcome.time, outcome.event
    weights = np.ones(time.size) if weights is None else weights
    weights = np.where(np.isnan(risk), 0, weights)
    later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = np.outer(weights * event, weights) * later
    wins = (risk[:, None] > risk) + 0.5 * (risk[:, None] == risk)
    return 1 - (pairs * wins).sum() / pairs.sum()


def donors(forest, row, column, trees):
    """Return the draws of each value of a training column that shares the row's leaves."""
    nodes, pooled, counts = forest.nodes_, Counter(), draws(forest)
    for tree in trees:
        paths = [path(nodes, tree, other) for other in forest.cohort_.x]
        for node in reversed(path(nodes, tree, row)):
            found = [
                other
                for other, visited in enumerate(paths)
                if node in visited and counts[tree, other] and not np.isnan(column[other])
            ]
            for other in found:
                pooled[column[other]] += int(counts[tree, other])
            if found:
                break
    return pooled


def trend(x, position, skip):
    """Return a column's ridge fit on its clear correlates. `skip` is an unordered factor."""
    z = np.nan_to_num((x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)).clip(-3, 3)
    known = ~np.isnan(x[:, position])
    guides = [
        other
        for other in sorted(set(range(x.shape[1])) - {position, skip})
        if (z[:, other] @ z[:, position]) ** 2 / np.mean(z[:, other] ** 2) / known.sum()
        > 2 * np.log(x.shape[1])
    ]
    if not guides:
        return np.zeros(len(x))
    return z[:, guides] @ Ridge(alpha=10).fit(z[known][:, guides], x[known, position]).coef_


def minimal_depths(forest):
    nodes, table = forest.nodes_, []
    for tree in range(nodes.n_trees):
        root, first = nodes.start[tree], {}
        level, depth = [root], 0
        while splits := [node for node in level if nodes.predictor[node] >= 0]:
            for node in splits:
                first.setdefault(nodes.predictor[node], depth)
            level = [child for node in splits for child in (node + 1, root + nodes.right[node])]
            depth += 1
        table.append([first.get(predictor, depth) for predictor in range(nodes.unordered.size)])
    return np.mean(table, axis=0)


def proximity(forest, X, others):
    return (forest.apply(X)[:, None, :] == forest.apply(others)[None, :, :]).mean(axis=2)
