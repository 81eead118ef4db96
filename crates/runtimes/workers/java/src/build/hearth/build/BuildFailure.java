package hearth.build;

/** The message is the last line of the build's log. */
final class BuildFailure extends Exception {
  private static final long serialVersionUID = 1;

  BuildFailure(String message) {
    super(message);
  }
}
