"""Grow a forest on the patients with primary biliary cirrhosis who have no missing value."""

import survforest as sf

pbc = sf.datasets.load_pbc()

# Status 2 is death. A transplant, 1, counts as censoring here.
forest = sf.rsf("Surv(time, status == 2) ~ . - id", pbc, na_action="omit", random_state=1)
print(forest.summary())
