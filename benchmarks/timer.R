# The worker that times calls in R, by the same rules as timer.py. Their code runs in the global environment.
source(file.path(dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))), "worker.R"))
data <- load_data()

local({
  now <- function() as.numeric(Sys.time())
  run <- function(code) suppressMessages(eval(code, globalenv()))
  resident <- function(field) as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024

  timed <- function(number, call) {
    code <- parse(text = call$code); prepare <- parse(text = call$prepare)
    once <- function() {
      start <- now(); assign("result", run(code), globalenv()); seconds <- now() - start
      if (seconds > 1) report(list(running = number))
      seconds
    }
    run(prepare)
    report(list(running = number))
    gc(); cat("5", file = "/proc/self/clear_refs")
    before <- resident("VmRSS"); first <- once(); memory <- resident("VmHWM") - before

    fewest <- if (call$repeats) call$repeats else if (first < 2) 3 else if (first < 10) 1 else 0
    times <- numeric(0); end <- now() + call$budget
    while (length(times) < fewest || (fewest && now() < end)) {
      if (call$afresh) run(prepare)
      times <- c(times, once())
    }
    list(seconds = if (fewest) median(times) else first, first = first, memory = memory, peak = resident("VmHWM"),
         answer = I(as.numeric(run(parse(text = call$answer)))))
  }

  withCallingHandlers({
    run(parse(text = job$setup))
    for (i in seq_along(job$calls)) {
      report(list(running = i - 1))
      report(timed(i - 1, job$calls[[i]]))
    }
  }, error = function(error) report(list(error = conditionMessage(error))))
})
