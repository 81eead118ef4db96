package hearth.worker.fission;

import static java.nio.charset.StandardCharsets.UTF_8;

import hearth.worker.frames.Failure;
import hearth.worker.frames.Header;
import hearth.worker.frames.Reply;
import hearth.worker.loading.Instances;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;

/** Turns a ResponseEntity's content into bytes, by the rules of Spring MVC. */
final class Replies {
  private final ClassLoader loader;
  private Codec codec;

  Replies(ClassLoader loader) {
    this.loader = loader;
  }

  Reply convert(Caller.Result result, String accept)
      throws IOException, ReflectiveOperationException, Failure {
    int status = result.status();
    Object body = result.body();
    if (body == null) {
      return Reply.of(status, result.headers(), new byte[0]);
    }
    if (body instanceof String text) {
      MediaType type = typeOf(result, accept, MediaType.TEXT_PLAIN, any -> true);
      boolean needsCharset = MediaTypes.formatOf(type) != Codec.Format.JSON;
      if (type.getCharset() == null && needsCharset) {
        type = new MediaType(type, UTF_8);
      }
      return Reply.of(status, withType(result, type), text.getBytes(charsetOf(type)));
    }
    if (body instanceof byte[] || body instanceof InputStream) {
      MediaType type = typeOf(result, accept, MediaType.APPLICATION_OCTET_STREAM, any -> true);
      return body instanceof InputStream stream
          ? new Reply(status, withType(result, type), stream, Reply.UNKNOWN_LENGTH)
          : Reply.of(status, withType(result, type), (byte[]) body);
    }
    return serialize(result, accept, codec());
  }

  private static Reply serialize(Caller.Result result, String accept, Codec codec)
      throws IOException, Failure {
    Predicate<MediaType> isKnown =
        type -> MediaTypes.formatOf(type) != null && codec.knows(MediaTypes.formatOf(type));
    MediaType type = typeOf(result, accept, MediaType.APPLICATION_JSON, isKnown);
    if (!isKnown.test(type)) {
      throw new Failure(
          "a %s cannot be sent as %s; return a String or a byte[], or use application/json"
              .formatted(result.body().getClass().getName(), type));
    }
    byte[] bytes = codec.write(MediaTypes.formatOf(type), result.body());
    if (!charsetOf(type).equals(UTF_8)) {
      bytes = new String(bytes, UTF_8).getBytes(charsetOf(type));
    }
    return Reply.of(result.status(), withType(result, type), bytes);
  }

  /** The function's Jackson, which alone understands its annotations and trees. */
  private synchronized Codec codec() throws ReflectiveOperationException, Failure {
    if (codec == null) {
      codec = (Codec) Instances.of(loader.loadClass(JacksonCodec.class.getName()));
    }
    return codec;
  }

  private static MediaType typeOf(
      Caller.Result result, String accept, MediaType usual, Predicate<MediaType> isPossible) {
    for (Header header : result.headers()) {
      if (isContentType(header)) {
        MediaType stated = MediaType.parseMediaType(header.value());
        if (stated.isConcrete()) {
          return stated;
        }
      }
    }
    return MediaTypes.negotiate(accept, usual, isPossible);
  }

  private static List<Header> withType(Caller.Result result, MediaType type) {
    List<Header> headers = new ArrayList<>(result.headers());
    headers.removeIf(Replies::isContentType);
    headers.add(new Header(HttpHeaders.CONTENT_TYPE, type.toString()));
    return headers;
  }

  private static boolean isContentType(Header header) {
    return header.name().equalsIgnoreCase(HttpHeaders.CONTENT_TYPE);
  }

  private static Charset charsetOf(MediaType type) {
    return type.getCharset() == null ? UTF_8 : type.getCharset();
  }
}
