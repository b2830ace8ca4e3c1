source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
need("emmeans")
data <- load_data()
fit <- eval(bquote(lm(.(as.formula(job$formula)), data)))
makeActiveBinding("M", function() emmeans(fit, "a"), globalenv())

# The average slope and its standard error, as one would write them without a package.
average_slope <- function(fit, step = 1e-4) {
  at <- function(shift) colMeans(model.matrix(delete.response(terms(fit)), transform(data, x = x + shift)))
  l <- (at(step) - at(-step)) / (2 * step)
  c(sum(l * coef(fit)), sqrt(l %*% vcov(fit) %*% l))
}

for (name in names(job$calls)) {
  code <- parse(text = job$calls[[name]])
  times <- numeric(0)
  while (length(times) < 3 || sum(times[-1]) < 0.3) {
    start <- Sys.time(); suppressMessages(eval(code)); end <- Sys.time()
    times <- c(times, as.numeric(end) - as.numeric(start))
  }
  report(list(name = name, seconds = median(times[-1])))
}
