source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
for (name in c("afex", "car", "emmeans", "broom")) need(name)
data <- load_data()
gaps <- data[-seq(1, nrow(data), 101), ]
for (name in job$calls) {
  code <- parse(text = name)
  report(list(name = name, seconds = timed(function() suppressMessages(eval(code, globalenv())), 0.25)$seconds))
}
