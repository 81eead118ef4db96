package hearth.worker.frames;

/** One line of a request's or a reply's head. */
public record Header(String name, String value) {}
