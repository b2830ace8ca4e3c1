# The p-value of one call on each replicate, or NA where the call fails.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
for (name in c("sandwich", "lmtest", "car", "fixest", "afex", "emmeans")) need(name)
setFixest_nthreads(1)
options(contrasts = c("contr.sum", "contr.poly"))  # Or emmeans fits each aov again.

t_test <- function(fit, covariance, ...) coeftest(fit, covariance(fit, ...))["x", 4]
f_test <- function(fit, covariance, ...) {
  slopes <- diag(length(coef(fit)))[-1, ]
  linearHypothesis(fit, slopes, vcov. = covariance(fit, ...))[2, "Pr(>F)"]
}
# What emmeans gives for a contrast of an afex fit's times, in a small part of the time: a test of the complete
# subjects' own contrasts.
within_p <- function(d, weights) {
  own <- tapply(d$y, d[c("s", "t")], sum) %*% weights
  group <- d$group[match(rownames(own), d$s)]
  coef(summary(lm(own ~ group)))["(Intercept)", 4]
}
first_p <- function(tests) summary(tests)$p.value[1]
term_p <- function(fit, term) {
  rows <- do.call(rbind, lapply(unname(summary(fit)), function(stratum) {
    data.frame(term = trimws(rownames(stratum[[1]])), p = stratum[[1]][["Pr(>F)"]])
  }))
  tail(rows$p[rows$term == term], 1)
}

data <- load_data()
code <- parse(text = job$call)
p_value <- function(d) tryCatch(suppressMessages(suppressWarnings(eval(code))), error = function(e) NA_real_)
replicates <- split(data[names(data) != "replicate"], data$replicate)
report(list(p_values = I(unname(vapply(replicates, p_value, 0)))))
