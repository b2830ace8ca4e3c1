# What every R process shares: its job, its data, and how it reports.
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
