# Times one call in R, from the same kind of job as call_worker.py.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
data <- load_data()
eval(parse(text = job$setup))
code <- parse(text = job$call)
found <- timed(function() eval(code, globalenv()), 1)
result <- found$result
report(c(found[-1], list(answer = I(unname(eval(parse(text = job$answer)))))))
