package hearth.worker.fission;

import hearth.worker.frames.Header;
import java.net.URI;
import java.util.List;

/** Calls a function. It has no Spring types, since the function's Spring may be its own. */
public interface Caller {
  Result call(Object function, String method, URI uri, List<Header> headers, Object body)
      throws Exception;

  /** A ResponseEntity, in which a Resource has become an InputStream. */
  record Result(int status, List<Header> headers, Object body) {}
}
