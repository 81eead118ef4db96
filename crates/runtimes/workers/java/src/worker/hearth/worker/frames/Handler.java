package hearth.worker.frames;

/** A loaded function. Many threads call it at once. */
public interface Handler {
  Reply answer(Exchange exchange) throws Exception;

  /** Makes one of a LOAD's payload. */
  interface Loader {
    Handler load(byte[] order) throws Exception;
  }
}
