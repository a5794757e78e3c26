"""Set the forest's parameters, declare an ordered factor, and look inside the trees."""

import survforest as sf

veteran = sf.datasets.load_veteran()

# Text, such as celltype, is a factor already.
formula = "Surv(time, status) ~ . - karno + ordered(karno)"
forest = sf.rsf(
    formula, veteran, ntree=200, mtry=2, nodesize=3, min_leaf_rows=1, nsplit=10, random_state=1
)
print(forest.summary())
sf.plot.proximity(forest).savefig("proximity.png")

print(sf.tree_table(forest, tree=0).head())
splits_per_tree = sf.variable_use(forest, by_tree=True).mean()
print(splits_per_tree)

strongest = sf.importance(forest).index[0]
sf.plot.dependence(forest, strongest).savefig("dependence.png")
