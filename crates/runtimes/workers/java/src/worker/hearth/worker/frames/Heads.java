package hearth.worker.frames;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.StringJoiner;

/** Writes the head of a reply, refusing what HTTP cannot carry. */
final class Heads {
  private static final int MAX_HEAD = 512 * 1024;

  private Heads() {}

  static byte[] of(Reply reply) throws Failure {
    if (reply.status() < 200 || reply.status() > 999) {
      throw new Failure("a reply's status must be from 200 to 999, not " + reply.status());
    }
    boolean statesLength = reply.length() > 0 && hasBody(reply);
    StringJoiner head = new StringJoiner("\n");
    for (Header header : reply.headers()) {
      if (!isField(header.name()) || !isField(header.value())) {
        throw new Failure(
            "the reply's header "
                + header.name().lines().findFirst().orElse("")
                + " has a control character, or one that is not Latin-1; encode it");
      }
      if (!(statesLength && header.name().equalsIgnoreCase("Content-Length"))) {
        head.add(header.name()).add(header.value());
      }
    }
    if (statesLength) {
      head.add("Content-Length").add(Integer.toString(reply.length()));
    }
    if (head.length() > MAX_HEAD) {
      throw new Failure("the reply's headers are longer than " + MAX_HEAD + " bytes");
    }
    return head.toString().getBytes(ISO_8859_1);
  }

  static boolean hasBody(Reply reply) {
    return reply.status() != 204 && reply.status() != 304;
  }

  private static boolean isField(String text) {
    for (char character : text.toCharArray()) {
      if (character > 0xff || (character < ' ' && character != '\t')) {
        return false;
      }
    }
    return true;
  }
}
