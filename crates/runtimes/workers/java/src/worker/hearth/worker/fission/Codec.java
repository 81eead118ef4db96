package hearth.worker.fission;

import java.io.IOException;

/** Converts bodies. It has no Jackson types, since the function's Jackson may be its own. */
public interface Codec {
  enum Format {
    JSON,
    XML
  }

  boolean knows(Format format);

  Object read(Format format, String text) throws IOException;

  /** In UTF-8. */
  byte[] write(Format format, Object value) throws IOException;
}
