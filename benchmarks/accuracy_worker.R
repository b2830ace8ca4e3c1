source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
C <- factor
found <- lapply(job, function(set) {
  # With its default tolerance, R drops a column of Filip.
  fit <- lm(as.formula(set[[2]]), read.csv(set[[1]], colClasses = "numeric"), tol = 1e-12)
  suppressWarnings(list(coef = I(unname(coef(fit))), se = I(unname(sqrt(diag(vcov(fit))))), sigma = sigma(fit), f = anova(fit)[1, 4]))
})
cat(toJSON(found, auto_unbox = TRUE, digits = I(17)), "\n")
