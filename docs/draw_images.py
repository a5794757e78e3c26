"""Draw the pictures in docs/images: `python docs/draw_images.py`."""

from pathlib import Path

from PIL import Image

import survforest as sf

FORMULA = "Surv(time, status == 2) ~ . - id"
CAUSES = "Surv(time, status, censored=0) ~ "


def figures():
    pbc, veteran = sf.datasets.load_pbc(), sf.datasets.load_veteran()
    forest = sf.rsf(FORMULA, pbc, ntree=500, random_state=1)
    importance = sf.importance(forest, level=0.95)
    yield "error_curve", sf.plot.error_curve(forest)
    yield "importance", sf.plot.importance(importance)
    yield "minimal_depth", sf.plot.minimal_depth(sf.minimal_depth(forest), importance)
    yield "dependence", sf.plot.dependence(forest, ["bili", "age", "sex"])
    yield "marginal", sf.plot.dependence(forest, ["bili", "sex"], partial=False)
    yield "proximity", sf.plot.proximity(forest)
    yield "ensemble", sf.plot.ensemble(forest)
    yield "survival", sf.plot.survival(forest, pbc.head(3), band=True)
    lung = sf.rsf("Surv(time, status) ~ .", veteran, ntree=1, random_state=1)
    yield "tree", sf.plot.tree(lung)
    yield "kaplan_meier", sf.plot.kaplan_meier("Surv(time, status) ~ celltype", veteran)
    yield "incidence", sf.plot.kaplan_meier(CAUSES + "1", pbc)

    few = "Surv(time, status == 2) ~ age + sex + log(bili) + albumin + edema + protime"
    yield "hazard_ratios", sf.plot.hazard_ratios(sf.fit(sf.CoxPH(), few, pbc))
    small = sf.RandomSurvivalForest(ntree=200, random_state=1)
    yield "tuning", sf.plot.tuning(sf.fit(sf.TunedForest(small), FORMULA, pbc))
    models = {"Cox": sf.CoxPH(na_action="impute"), "Forest": small}
    result = sf.compare(models, FORMULA, pbc, repeats=2, times=[1825], random_state=1)
    for name in ("comparison", "prediction_error", "auc", "calibration", "decision_curve"):
        yield name, getattr(sf.plot, name)(result)

    values = sf.shap_values(forest, pbc)
    yield "shap", sf.plot.shap(values, 0, forest=forest, X=pbc, top=8)
    yield "shap_summary", sf.plot.shap_summary(values, forest, pbc, top=10)


if __name__ == "__main__":
    for name, figure in figures():
        path = Path(__file__).parent / "images" / f"{name}.png"
        figure.savefig(path, dpi=90)
        Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)  # a third the size
