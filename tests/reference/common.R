# What every topic's R expressions can use. store.py runs this first, in its own folder.

library(splines)
options(width = 10000, useFancyQuotes = FALSE)

# Farr sorts text in Unicode's dictionary order, whatever the locale.
icuSetCollate(locale = "root")
stopifnot(identical(sort(c("B", "\u00e9", "a", "f")), c("a", "B", "\u00e9", "f")))

for (path in Sys.glob("data/*.csv")) {
  assign(sub(".csv$", "", basename(path)), read.csv(path, check.names = FALSE, encoding = "UTF-8"))
}

# Lists and data frames keep their names; vectors lose theirs; a matrix goes by rows.
as_json <- function(x) {
  joined <- function(open, parts, close) paste0(open, paste(parts, collapse = ","), close)
  if (is.null(x)) return("null")
  if (is.matrix(x)) return(as_json(lapply(seq_len(nrow(x)), function(i) x[i, ])))
  if (is.list(x)) {
    parts <- vapply(x, as_json, "")
    if (is.null(names(x))) return(joined("[", parts, "]"))
    return(joined("{", paste0(vapply(names(x), as_json, ""), ":", parts), "}"))
  }
  texts <- if (is.logical(x)) {
    tolower(x)
  } else if (is.numeric(x)) {
    sub("(.*Inf)", '"\\1"', sprintf("%.12g", as.double(x)))
  } else {
    encodeString(as.character(x), quote = '"')
  }
  texts[is.na(x)] <- "null"
  if (length(x) == 1) texts else joined("[", texts, "]")
}

# Only errors that match `reasons` count, so that a slip in a case cannot pass for agreement.
or_refused <- function(value, reasons) {
  tryCatch(value, error = function(e) if (grepl(reasons, conditionMessage(e))) "refused" else stop(e))
}

# The formula, with the ways in which Farr's functions differ from R's on purpose: what they learn
# comes from the values that are not missing, and is reused for new rows. R does the second only
# for an outermost scale, poly, ns or bs.
learning <- function(formula) {
  memory <- new.env()
  once <- function(call, value) {
    key <- deparse1(call)
    if (is.null(memory[[key]])) memory[[key]] <- value
    memory[[key]]
  }
  own <- new.env(parent = environment(formula))
  for (name in c("mean", "median", "var", "sd", "min", "max", "IQR", "quantile")) {
    own[[name]] <- local({
      statistic <- get(name)
      function(x, ..., na.rm) once(sys.call(), statistic(x, ..., na.rm = TRUE))
    })
  }
  bare <- function(x) matrix(x, nrow(x), dimnames = list(NULL, colnames(x)))
  own$poly <- function(x, ...) bare(predict(once(sys.call(), poly(x[!is.na(x)], ...)), x))
  own$scale <- function(x, ...) {
    first <- attributes(once(sys.call(), scale(x, ...)))
    bare(scale(x, first$`scaled:center` %||% FALSE, first$`scaled:scale` %||% FALSE))
  }
  own$cut <- function(x, breaks, ...) {
    first <- once(sys.call(), x)
    if (length(breaks) == 1 && !identical(x, first)) {
      ends <- range(first, na.rm = TRUE)
      widened <- c(-1, rep(0, breaks - 1), 1) * diff(ends) / 1000
      breaks <- seq(ends[1], ends[2], length.out = breaks + 1) + widened
    }
    cut(x, breaks, ...)
  }
  own$factor <- own$as.factor <- function(x, levels = sort(unique(once(call, x))), ...) {
    call <- sys.call()
    factor(x, levels, ...)
  }
  # Text needs no factor() round it.
  own$relevel <- function(x, ref) relevel(factor(x, levels(as.factor(once(sys.call(), x)))), ref)
  environment(formula) <- own
  formula
}
