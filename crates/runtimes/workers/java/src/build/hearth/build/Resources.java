package hearth.build;

import java.io.IOException;
import java.io.InputStream;

/** The files that are packed beside these classes. */
final class Resources {
  private Resources() {}

  static byte[] read(String name) throws IOException {
    try (InputStream content = Resources.class.getResourceAsStream(name)) {
      return content.readAllBytes();
    }
  }
}
