package hearth.worker.frames;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.util.List;

/** What a function answers. {@code length} is that of the body, or {@link #UNKNOWN_LENGTH}. */
public record Reply(int status, List<Header> headers, InputStream body, int length) {
  public static final int UNKNOWN_LENGTH = -1;

  public static Reply of(int status, List<Header> headers, byte[] body) {
    return new Reply(status, headers, new ByteArrayInputStream(body), body.length);
  }

  public static Reply text(int status, String text) {
    Header type = new Header("Content-Type", "text/plain;charset=UTF-8");
    return of(status, List.of(type), text.getBytes(UTF_8));
  }
}
