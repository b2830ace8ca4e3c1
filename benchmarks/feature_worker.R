source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
for (name in c("car", "emmeans", "sandwich", "lmtest")) need(name)
data <- load_data()
X <- cbind(1, as.matrix(data[paste0("x", 1:14)])); y <- data$y
small <- lm(y ~ x1 + a, data)
for (name in names(job$calls)) {
  code <- parse(text = job$calls[[name]][[1]])
  formula <- as.formula(job$calls[[name]][[2]])
  fit <- eval(bquote(lm(.(formula), data)))
  times <- numeric(0)
  while (!length(times) || (times[1] < 5 && (length(times) < 2 || sum(times[-1]) < 0.5))) {
    start <- Sys.time(); suppressMessages(eval(code)); end <- Sys.time()
    times <- c(times, as.numeric(end) - as.numeric(start))
    report(list(running = TRUE))
  }
  report(list(name = name, seconds = median(if (length(times) > 1) times[-1] else times)))
}
