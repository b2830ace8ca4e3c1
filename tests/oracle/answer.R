# Answers a JSON file of requests: Rscript answer.R requests.json answers.json
# A request has a frame, the arguments of lm, and `ask`: named R expressions in `fit`, `data` and `new`.
suppressMessages({ library(jsonlite); library(splines); library(car); library(emmeans); library(sandwich); library(lmtest) })
options(warn = -1, useFancyQuotes = FALSE, width = 80, try.outFile = nullfile())
invisible(Sys.setlocale("LC_COLLATE", "C"))
emm_options(msg.interaction = FALSE, msg.nesting = FALSE, cov.keep = character(0))

decode_frame <- function(columns) {
  as.data.frame(check.names = FALSE, lapply(columns, function(column) {
    values <- unlist(lapply(column$values, function(value) if (is.null(value)) NA else value))
    if (is.null(column$levels)) values else factor(values, unlist(column$levels), ordered = column$ordered)
  }))
}

encode_frame <- function(frame) {
  lapply(as.data.frame(frame), function(column) {
    if (is.factor(column)) list(values = I(as.character(column)), levels = I(levels(column)), ordered = is.ordered(column))
    else list(values = I(as.vector(column)))
  })
}

# Any vector, matrix or table, as its numeric columns with their labels.
grid_of <- function(x) {
  if (is.null(dim(x))) x <- matrix(as.numeric(x), dimnames = list(names(x), "value"))
  rows <- rownames(x)
  if (is.data.frame(x)) x <- data.matrix(as.data.frame(x)[vapply(x, is.numeric, TRUE)])
  list(rows = I(as.character(rows)), columns = I(as.character(colnames(x))), values = I(as.vector(t(x))))
}

printed <- function(x) paste(capture.output(print(x)), collapse = "\n")

contr.indicator <- function(n, ...) contr.treatment(n, contrasts = FALSE)

contrast_of <- function(given) {
  if (!is.character(given)) return(do.call(rbind, lapply(given, unlist)))
  if (given == "sas") "contr.SAS" else paste0("contr.", given)
}

fit_of <- function(request, data) {
  call <- list(quote(lm), formula = as.formula(request$formula), data = quote(data))
  for (name in c("subset", "weights", "offset")) if (!is.null(request[[name]])) call[[name]] <- str2lang(request[[name]])
  if (length(request$contrasts)) call$contrasts <- lapply(request$contrasts, contrast_of)
  eval(as.call(call), globalenv())
}

data <- new <- fit <- NULL
answer <- function(request) {
  data <<- if (is.character(request$data)) as.data.frame(get(request$data, "package:datasets"))
           else if (!is.null(request$data)) decode_frame(request$data)
  if (!is.null(data)) row.names(data) <<- seq_len(nrow(data)) - 1
  new <<- if (!is.null(request$new)) decode_frame(request$new)
  failed <- function(error) list(error = conditionMessage(error))
  fit <<- if (!is.null(request$formula)) tryCatch(fit_of(request, data), error = failed)
  if (!is.null(fit[["error"]])) return(fit)
  lapply(request$ask, function(code) tryCatch({
    value <- suppressMessages(eval(parse(text = code), globalenv()))
    if (is.character(value) || identical(class(value), "list")) value else grid_of(value)
  }, error = failed))
}

paths <- commandArgs(TRUE)
packages <- c("base", "car", "emmeans", "sandwich", "lmtest")
versions <- sapply(packages, function(name) as.character(packageVersion(name)), simplify = FALSE)
answers <- lapply(read_json(paths[1]), answer)
write_json(list(versions = versions, answers = answers), paths[2], digits = I(17), auto_unbox = TRUE, na = "string")
