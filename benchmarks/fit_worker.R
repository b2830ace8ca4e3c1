source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
data <- load_data()
weights <- data[["w"]]
if (job$peer == "R lm") {
  formula <- as.formula(job$formula)
  call <- function() coef(summary(lm(formula, data, weights = weights)))
} else {
  need("fixest"); setFixest_nthreads(0); setFixest_notes(FALSE)
  formula <- as.formula(job$fixest_formula)
  call <- function() coeftable(feols(formula, data, weights = weights, vcov = "iid"))
}
found <- timed(call, 1)
report(c(found[-1], list(answer = unname(found$result["x1", 1:2]))))
