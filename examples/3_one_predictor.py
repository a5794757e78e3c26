"""Set a forest on the Karnofsky score alone beside Kaplan-Meier curves for each score."""

import survforest as sf

veteran = sf.datasets.load_veteran()
formula = "Surv(time, status) ~ karno"
forest = sf.rsf(formula, veteran, random_state=1)

scores = veteran[["karno"]].drop_duplicates().sort_values("karno").set_index("karno", drop=False)
survival = forest.predict_survival(scores, times=[30, 90, 180])
print(survival.round(2))

sf.plot.ensemble(forest).savefig("ensemble.png")
sf.plot.kaplan_meier(formula, veteran).savefig("kaplan_meier.png")
