# What the R workers share: the data, the job, and a clock that is used as the Python workers use theirs.
library(jsonlite)
folder <- commandArgs(TRUE)[1]
job <- read_json(file.path(folder, "job.json"))
report <- function(values) { cat(toJSON(values, auto_unbox = TRUE, digits = NA), "\n"); flush(stdout()) }
need <- function(name) if (!suppressMessages(require(name, character.only = TRUE, quietly = TRUE))) quit(status = 3)

load_data <- function() {
  meta <- read_json(file.path(folder, "columns.json"))
  as.data.frame(Map(function(name, column) {
    values <- readBin(file.path(folder, paste0(name, ".bin")), "double", meta$rows)
    if (is.null(column$levels)) return(values)
    levels <- unlist(column$levels)
    if (column$text) levels[values] else factor(levels[values], levels)
  }, names(meta$columns), meta$columns))
}

resident <- function(field) as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) / 1024

timed <- function(call, budget) {
  gc(); cat("5", file = "/proc/self/clear_refs")
  before <- resident("VmRSS"); times <- numeric(0)
  report(list(started = TRUE))
  while (!length(times) || sum(times) < budget || (length(times) < 4 && times[1] < 2 * budget)) {
    start <- Sys.time(); result <- call(); end <- Sys.time()
    times <- c(times, as.numeric(end) - as.numeric(start))
    if (length(times) == 1) memory <- resident("VmHWM") - before
  }
  list(result = result, first = times[1], seconds = median(if (length(times) > 1) times[-1] else times), memory = memory)
}
