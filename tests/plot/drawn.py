"""Reading back what a panel holds."""

import numpy as np


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def texts(ax):
    return [text.get_text() for text in ax.texts]


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def intervals(ax):
    """Return the two ends of each horizontal line in the first collection."""
    return np.array([segment[:, 0] for segment in ax.collections[0].get_segments()])


def heights(shading):
    return np.concatenate([path.vertices[:, 1] for path in shading.get_paths()])
