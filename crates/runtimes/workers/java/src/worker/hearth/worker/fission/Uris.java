package hearth.worker.fission;

import java.net.URI;
import java.util.HexFormat;

/** Makes a request's URI, whose class refuses characters that callers do send. */
final class Uris {
  private static final String ALLOWED_MARKS = "-._~!$&'()*+,;=:@/?";
  private static final HexFormat HEX = HexFormat.of().withUpperCase();

  private Uris() {}

  static URI of(String host, String target) {
    String rest = escape(target.startsWith("/") ? target : "/" + target);
    try {
      boolean isHost = host != null && !host.isEmpty() && host.chars().noneMatch(Uris::endsHost);
      return URI.create("http://" + (isHost ? host : "localhost") + rest);
    } catch (IllegalArgumentException oddHost) {
      return URI.create("http://localhost" + rest);
    }
  }

  private static boolean endsHost(int character) {
    return "/?#".indexOf(character) >= 0;
  }

  /** Each character of {@code target} is one byte of the request. */
  private static String escape(String target) {
    StringBuilder escaped = new StringBuilder();
    for (int at = 0; at < target.length(); at++) {
      char next = target.charAt(at);
      boolean isPlain = next < 0x80 && Character.isLetterOrDigit(next);
      if (isPlain || ALLOWED_MARKS.indexOf(next) >= 0 || isEscape(target, at)) {
        escaped.append(next);
      } else {
        escaped.append('%').append(HEX.toHexDigits((byte) next));
      }
    }
    return escaped.toString();
  }

  private static boolean isEscape(String text, int at) {
    return text.charAt(at) == '%'
        && at + 2 < text.length()
        && HexFormat.isHexDigit(text.charAt(at + 1))
        && HexFormat.isHexDigit(text.charAt(at + 2));
  }
}
