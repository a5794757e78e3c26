"""Keep the patients who have missing values, and fill their gaps from the forest."""

import survforest as sf

pbc = sf.datasets.load_pbc()
formula = "Surv(time, status == 2) ~ . - id"

forest = sf.rsf(formula, pbc, na_action="impute_all", random_state=1)
print(forest.summary())
filled = sf.impute(forest, pbc)
print(pbc.tail(), filled.tail(), sep="\n\n")

# Three rounds, each grown on the table as the one before filled it.
iterated = sf.rsf(formula, pbc, na_action="impute_all", nimpute=3, nsplit=5, random_state=1)
refilled = sf.impute(iterated, pbc)
print("Cells filled:", refilled.attrs["filled"])
