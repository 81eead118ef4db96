package hearth.worker;

import hearth.worker.frames.Handler;
import java.nio.file.Path;
import java.util.List;

/** A platform's way of finding a function and calling it. */
public interface Convention {
  /** As in a LOAD. */
  String name();

  /** The header that has a request's id, in lower case. */
  String idHeader();

  Handler load(Path code, String entrypoint) throws Exception;

  /** What warms a worker up. */
  Sample sample();

  /** A function among the samples, with requests that take it through every usual path. */
  record Sample(String entrypoint, List<Request> requests) {}

  /** The head is written as in a frame. */
  record Request(String head, String body) {}
}
