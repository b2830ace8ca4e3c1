source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
for (name in c("car", "lmtest", "MASS")) need(name)
data <- load_data()
saved <- function(draw, width, height) { png(tempfile(), width, height); draw; dev.off() }
for (name in names(job$calls)) {
  code <- parse(text = job$calls[[name]][[1]])
  fit <- eval(bquote(lm(.(as.formula(job$calls[[name]][[2]])), data)))
  times <- numeric(0)
  while (!length(times) || (times[1] < 1 && (length(times) < 2 || sum(times[-1]) < job$budget))) {
    start <- Sys.time(); suppressMessages(eval(code)); end <- Sys.time()
    times <- c(times, as.numeric(end) - as.numeric(start))
  }
  report(list(name = name, seconds = median(if (length(times) > 1) times[-1] else times)))
}
