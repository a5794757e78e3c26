# Writes classical.json. Run it from this folder, with the packages survival, rms and jsonlite.
suppressMessages({library(survival); library(rms); library(jsonlite)})
p <- read.csv("pbc312.csv", stringsAsFactors = TRUE)
p$death <- p$status == 2
p$id <- seq_len(nrow(p))
p$family <- (p$id - 1) %/% 3
p$share <- 0.5 + (p$id %% 4) / 3
p$month <- ceiling(p$time / 90)
p$entry <- floor(p$month * (p$id %% 3) / 4)
years <- c(365, 1825, 3650)
se <- function(m) unname(sqrt(diag(vcov(m))))
cox <- function(m) list(coef = unname(coef(m)), se = se(m), loglik = m$loglik[2])
curves <- function(m, times) unname(t(summary(survfit(m, p[1:3, ]), times = times)$surv))

late <- coxph(Surv(entry, month, death) ~ bili + albumin + sex, p)
shrunk <- coxph(Surv(time, death) ~ ridge(age, bili, albumin, theta = 20), p)
spline <- cph(Surv(time, death) ~ rcs(age, 4) + albumin, p, eps = 1e-12, tol = 1e-13)
# Ties are broken: on tied times R's multi-state curves are too low, as `coarse` shows.
states <- coxph(Surv(time - id / 1000, factor(status)) ~ bili + age, p, id = id, ties = "breslow")
km <- survfit(Surv(time, death) ~ 1, p)
at <- summary(km, times = years)
aj <- summary(survfit(Surv(time, factor(status)) ~ 1, p), times = years)
p$year <- ceiling(p$time / 730)
coarse <- coxph(Surv(year, factor(status)) ~ bili + age, p, id = id, ties = "efron")
p$chance <- p$bili / (p$bili + 5)
p$score <- log(-log(1 - p$chance))
cut <- transform(p, status = status * (month <= 20), month = pmin(month, 20))
slope <- function(m) c(unname(coef(m)), se(m))
# G is 1 throughout once the rows censored early are gone, so that it adds no variance.
crisk <- finegray(Surv(month, factor(status)) ~ ., subset(cut, status > 0 | month == 20), etype = "2")
robust_at <- function(m) summary(m, times = c(5, 20, 40))$std.err
write_json(list(
  coarse = list(coef = unname(coef(coarse)),
                deaths = summary(survfit(coarse, p), times = 3)$pstate[1, , 3] |> mean(),
                aalen_johansen = summary(survfit(Surv(year, factor(status)) ~ 1, p), times = 3)$pstate[3]),
  robust_curves = list(
    fractional = robust_at(survfit(Surv(month, death) ~ 1, p, weights = share, robust = TRUE)),
    clustered = robust_at(survfit(Surv(month, death) ~ 1, p, weights = share, cluster = family)),
    late = robust_at(survfit(Surv(entry, month, death) ~ 1, p, weights = share, id = id, robust = TRUE)),
    incidence = t(robust_at(survfit(Surv(month, factor(status)) ~ 1, p, weights = share, cluster = family))[, 2:3])),
  robust_slopes = list(
    cox = slope(coxph(Surv(month, status == 2) ~ score, cut, weights = share, cluster = family)),
    fine_gray = slope(coxph(Surv(fgstart, fgstop, fgstatus) ~ score, crisk, weights = fgwt * share,
                            cluster = family, ties = "breslow"))),
  late = c(cox(late), list(zph = unname(cox.zph(late)$table[, "chisq"]), survival = curves(late, c(5, 20, 40)))),
  clustered = cox(coxph(Surv(month, death) ~ bili + albumin + sex, p, cluster = family, weights = share)),
  fractional = cox(coxph(Surv(month, death) ~ bili + albumin + sex, p, weights = share)),
  ridge = c(cox(shrunk), list(df = sum(shrunk$df))),
  spline = c(cox(spline), list(knots = spline$Design$parms$age, chisq = anova(spline)["age", "Chi-Square"])),
  knots = lapply(list(c(312, 3), c(312, 5), c(312, 7), c(60, 4)),
                 function(k) rcspline.eval(p$age[1:k[1]], nk = k[2], knots.only = TRUE)),
  states = list(coef = unname(coef(states)),
                chances = summary(survfit(states, p[2:3, ]), times = years)$pstate),
  kaplan_meier = list(at_risk = at$n.risk, lower = at$lower, upper = at$upper,
                      median = unname(summary(km)$table[c("median", "0.95LCL")]),
                      rmst = unname(summary(km, rmean = 3000)$table["rmean"])),
  incidence_se = t(aj$std.err[, 2:3]),
  aft = sapply(c("exponential", "weibull", "lognormal", "loglogistic"), function(d) list(
    se = se(survreg(Surv(time, death) ~ bili + albumin + sex, p, dist = d))[1:4],
    fractional_se = se(survreg(Surv(time, death) ~ bili + albumin + sex, p, dist = d, weights = share, robust = TRUE))[1:4],
    clustered_se = se(survreg(Surv(time, death) ~ bili + albumin + sex, p, dist = d, cluster = family))[1:4]
  ), simplify = FALSE)
), "classical.json", digits = 12, auto_unbox = TRUE, pretty = TRUE)
