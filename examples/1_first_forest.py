"""Grow a forest on the veterans' lung cancer trial, and draw its error and importance."""

import survforest as sf

veteran = sf.datasets.load_veteran()
forest = sf.rsf("Surv(time, status) ~ .", veteran, random_state=1)
print(forest.summary())

importance = sf.importance(forest)
print(importance)
sf.plot.error_curve(forest).savefig("error.png")
sf.plot.importance(importance).savefig("importance.png")
