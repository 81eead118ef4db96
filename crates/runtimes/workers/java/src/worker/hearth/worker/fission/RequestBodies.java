package hearth.worker.fission;

import static java.nio.charset.StandardCharsets.UTF_8;

import hearth.worker.frames.Refusal;
import java.io.IOException;
import java.util.Objects;
import org.springframework.http.InvalidMediaTypeException;
import org.springframework.http.MediaType;

/** Turns a request's bytes into what {@code RequestEntity.getBody} returns. */
final class RequestBodies {
  /** The values are all of the JDK's types, so the worker's own Jackson does for any function. */
  private static final Codec CODEC = new JacksonCodec();

  private static final String BYTE_ORDER_MARK = "\ufeff";

  private RequestBodies() {}

  static Object convert(byte[] body, String contentType) throws Refusal {
    if (body.length == 0) {
      return null;
    }
    MediaType type = parse(contentType);
    Codec.Format format = MediaTypes.formatOf(type);
    if (format == null && !isText(type)) {
      return body;
    }
    String text = new String(body, Objects.requireNonNullElse(type.getCharset(), UTF_8));
    if (format == null) {
      return text;
    }
    try {
      return CODEC.read(format, text.startsWith(BYTE_ORDER_MARK) ? text.substring(1) : text);
    } catch (IOException error) {
      throw new Refusal(400, "the request's body is not " + format + ": " + error.getMessage());
    }
  }

  private static boolean isText(MediaType type) {
    return type.getType().equals("text")
        || type.equalsTypeAndSubtype(MediaType.APPLICATION_FORM_URLENCODED);
  }

  private static MediaType parse(String contentType) throws Refusal {
    try {
      return contentType == null || contentType.isEmpty()
          ? MediaType.APPLICATION_OCTET_STREAM
          : MediaType.parseMediaType(contentType);
    } catch (InvalidMediaTypeException error) {
      throw new Refusal(415, error.getMessage());
    }
  }
}
