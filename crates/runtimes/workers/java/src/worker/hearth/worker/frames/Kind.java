package hearth.worker.frames;

/** In the order of their numbers, which start at 1. */
public enum Kind {
  READY,
  LOAD,
  LOADED,
  FAILED,
  REQUEST,
  RESPONSE,
  DATA,
  CREDIT,
  CANCEL,
  SKIPPED
}
