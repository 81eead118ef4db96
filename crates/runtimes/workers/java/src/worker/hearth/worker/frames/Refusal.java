package hearth.worker.frames;

/** A request that cannot be given to the function. The caller gets the message. */
public final class Refusal extends Exception {
  private static final long serialVersionUID = 1;

  private final int status;

  public Refusal(int status, String message) {
    super(message, null, false, false);
    this.status = status;
  }

  Reply reply() {
    return Reply.text(status, getMessage());
  }
}
