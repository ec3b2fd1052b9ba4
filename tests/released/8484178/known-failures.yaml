Not-Found-Keeps-Finalizer: >
  takes NOT_FOUND
  for detached
not-found-retried/not-found-then-ok-volume-alone: the same bug
